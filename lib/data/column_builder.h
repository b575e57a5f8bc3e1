#pragma once

#include "data/pickle.h"
#include "data/schema.h"

namespace schedd::data {

/// One column of a batch: packed numbers or, for the other types, Python objects.
struct ColumnBuilder {
  const Column* column = nullptr;
  std::string numbers;
  Pickle objects;

  bool is_packed() const {
    return column->type == Type::int64 || column->type == Type::float64 ||
           column->type == Type::boolean;
  }
};

}  // namespace schedd::data
