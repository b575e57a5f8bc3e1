#include "scan/tape.h"

#include <algorithm>
#include <boost/json/basic_parser_impl.hpp>
#include <cmath>
#include <utility>

#include "base/text.h"

namespace schedd::scan {
namespace {

namespace json = boost::json;

/// Takes the events of Boost's parser.
class Recorder {
 public:
  using Text = json::string_view;
  using Error = json::error_code;
  using Kind = Token::Kind;

  static constexpr std::size_t max_object_size = -1;
  static constexpr std::size_t max_array_size = -1;
  static constexpr std::size_t max_key_size = -1;
  static constexpr std::size_t max_string_size = -1;

  explicit Recorder(std::size_t bytes) : writer_(bytes) {}

  Tape take() { return writer_.take(); }

  bool on_key_part(Text text, std::size_t /*size*/, Error& /*error*/) { return keep(text); }
  bool on_key(Text text, std::size_t /*size*/, Error& /*error*/) {
    writer_.append(text);
    writer_.end_key();
    return true;
  }
  bool on_string_part(Text text, std::size_t /*size*/, Error& /*error*/) { return keep(text); }
  bool on_string(Text text, std::size_t /*size*/, Error& /*error*/) {
    return add(Kind::text, text);
  }
  bool on_number_part(Text text, Error& /*error*/) { return keep(text); }
  bool on_int64(std::int64_t /*value*/, Text text, Error& /*error*/) {
    return add(Kind::integer, text);
  }
  bool on_uint64(std::uint64_t /*value*/, Text text, Error& /*error*/) {
    return add(Kind::integer, text);
  }
  bool on_double(double value, Text text, Error& error) {
    if (!std::isfinite(value)) error = json::error::exponent_overflow;
    return !error && add(Kind::decimal, text);
  }
  bool on_bool(bool value, Error& /*error*/) {
    return add(Kind::boolean, value ? "true" : "false");
  }
  bool on_null(Error& /*error*/) { return add(Kind::null, "null"); }

  bool on_array_begin(Error& /*error*/) { return add(Kind::list); }
  bool on_object_begin(Error& /*error*/) { return add(Kind::object); }
  bool on_array_end(std::size_t size, Error& /*error*/) {
    writer_.close(size);
    return true;
  }
  bool on_object_end(std::size_t size, Error& error) {
    if (repeats_a_key(writer_.close(size))) error = json::error::syntax;
    return !error;
  }

  static bool on_document_begin(Error& /*error*/) { return true; }
  static bool on_document_end(Error& /*error*/) { return true; }
  static bool on_comment_part(Text /*text*/, Error& /*error*/) { return true; }
  static bool on_comment(Text /*text*/, Error& /*error*/) { return true; }

 private:
  bool keep(Text text) {
    writer_.append(text);
    return true;
  }

  bool add(Kind kind, Text last_part = "") {
    writer_.append(last_part);
    writer_.end_token(kind);
    return true;
  }

  bool repeats_a_key(const Token& object) {
    keys_.clear();
    for (const Token& member : object) keys_.push_back(member.key());
    // Any order will do, and most keys differ in length.
    std::ranges::sort(keys_, {}, [](std::string_view key) { return std::pair(key.size(), key); });
    return std::ranges::adjacent_find(keys_) != keys_.end();
  }

  TapeWriter writer_;
  std::vector<std::string_view> keys_;
};

}  // namespace

TapeWriter::TapeWriter(std::size_t bytes) {
  constexpr std::size_t kUsualBytesOfToken = 12;
  tape_.bytes_.reserve(bytes);
  tape_.tokens_.reserve(bytes / kUsualBytesOfToken + 1);
}

void TapeWriter::end_token(Token::Kind kind) {
  if (kind == Token::Kind::list || kind == Token::Kind::object)
    open_.push_back(tape_.tokens_.size());
  Token& token = tape_.tokens_.emplace_back();
  token.kind_ = kind;
  token.bytes_ = tape_.bytes_.data() + used_;
  token.key_size_ = std::exchange(key_size_, 0);
  token.size_ = tape_.bytes_.size() - used_ - token.key_size_;
  used_ = tape_.bytes_.size();
}

const Token& TapeWriter::close(std::size_t size) {
  Token& token = tape_.tokens_[open_.back()];
  token.size_ = size;
  token.span_ = tape_.tokens_.size() - open_.back();
  open_.pop_back();
  return token;
}

std::optional<Tape> Tape::of(std::string_view text, std::size_t most_depth) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  if (text.size() > UINT32_MAX) return std::nullopt;
  json::parse_options options;
  options.max_depth = most_depth;
  json::basic_parser<Recorder> parser(options, text.size());
  json::error_code error;
  const std::size_t read = parser.write_some(false, text.data(), text.size(), error);
  if (error || read != text.size()) return std::nullopt;
  return parser.handler().take();
}

}  // namespace schedd::scan
