#pragma once

#include "stages/aggregator.h"
#include "stages/condition.h"

namespace schedd::stages {

/// A run of filters and selects, and the aggregate that may end it. It takes each record apart once
/// for all of them.
class Sifter : public Sink {
 public:
  Sifter(std::span<const Stage> stages, Findings& findings, Sink& next);

  void take(const Batch& batch) override;
  /// Of rows that have passed all the filters already.
  void take_terms(const Terms& terms) { aggregator_.value().add(terms); }
  void finish() override { aggregator_ ? aggregator_->finish() : next_.finish(); }

 private:
  struct Step {
    const Stage& stage;
    std::optional<Condition> condition;
  };

  /// A column that no record has had so far.
  struct Sought {
    const Stage* stage;
    std::string name;
    char* mark;
  };

  void seek_columns();
  bool passes(const Batch& batch, std::size_t row);
  void select(const Stage& stage);

  std::vector<Step> steps_;
  Findings& findings_;
  Sink& next_;
  std::optional<Aggregator> aggregator_;
  std::vector<Sought> sought_;
  bool selects_ = false;
  Record record_;
  std::vector<Field> selected_;
  std::int64_t rows_seen_ = 0;

  Names header_;
  data::Rows kept_;
  /// For each of those, which row of the batch it was.
  std::vector<std::size_t> origins_;
};

}  // namespace schedd::stages
