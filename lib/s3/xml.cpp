#include "s3/xml.h"

#include <expat.h>

#include <algorithm>
#include <memory>

#include "base/text.h"

namespace schedd::s3 {
namespace {

constexpr std::size_t kDeepest = 16;

struct Builder {
  XML_Parser parser;
  /// The elements that have not ended, after one that stands for the document.
  std::vector<Element> open{1};
};

Builder& builder_at(void* data) {
  return *static_cast<Builder*>(data);
}

void on_start(void* data, const char* name, const char** /*attributes*/) {
  Builder& builder = builder_at(data);
  builder.open.push_back({name});
  if (builder.open.size() > kDeepest) XML_StopParser(builder.parser, XML_FALSE);
}

void on_end(void* data, const char* /*name*/) {
  std::vector<Element>& open = builder_at(data).open;
  Element ended = std::move(open.back());
  open.pop_back();
  open.back().children.push_back(std::move(ended));
}

void on_text(void* data, const char* text, int size) {
  builder_at(data).open.back().text.append(text, size);
}

void on_doctype(void* data, const char* /*name*/, const char* /*system*/, const char* /*id*/,
                int /*has_subset*/) {
  XML_StopParser(builder_at(data).parser, XML_FALSE);
}

}  // namespace

std::optional<Element> Element::parse(std::string_view xml) {
  // A store sends blanks to keep the connection alive while it completes an upload.
  xml = trim(xml);
  const std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser(
      XML_ParserCreate(nullptr), XML_ParserFree);
  Builder builder{parser.get()};
  XML_SetUserData(parser.get(), &builder);
  XML_SetElementHandler(parser.get(), on_start, on_end);
  XML_SetCharacterDataHandler(parser.get(), on_text);
  XML_SetStartDoctypeDeclHandler(parser.get(), on_doctype);
  if (XML_Parse(parser.get(), xml.data(), static_cast<int>(xml.size()), XML_TRUE) != XML_STATUS_OK)
    return std::nullopt;
  return std::move(builder.open.front().children.front());
}

std::string Element::text_of(std::string_view child) const {
  const auto found = std::ranges::find(children, child, &Element::name);
  return found == children.end() ? "" : found->text;
}

std::string escape_xml(std::string text) {
  return replace_all(replace_all(replace_all(std::move(text), "&", "&amp;"), "<", "&lt;"), ">",
                     "&gt;");
}

}  // namespace schedd::s3
