#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace schedd::s3 {

/// An element of a store's answer, without its attributes.
struct Element {
  /// Unset if it is not XML, has a DOCTYPE, or is deeper than any answer.
  static std::optional<Element> parse(std::string_view xml);

  /// Empty if there is no such child.
  std::string text_of(std::string_view child) const;

  std::string name;
  std::string text;
  std::vector<Element> children;
};

std::string escape_xml(std::string text);

}  // namespace schedd::s3
