#include "wire/tapes.h"

#include <nlohmann/json.hpp>

#include "model/limits.h"

namespace schedd::wire {
namespace {

using Kind = scan::Token::Kind;

void copy(const Json& json, scan::TapeWriter& tape) {
  if (json.is_string()) {
    tape.append(json.get_ref<const std::string&>());
    return tape.end_token(Kind::text);
  }
  if (json.is_binary()) {
    tape.append(std::string(json.get_binary().begin(), json.get_binary().end()));
    return tape.end_token(Kind::decimal);
  }
  if (!json.is_structured()) {
    tape.append(dump(json));
    if (json.is_null()) return tape.end_token(Kind::null);
    return tape.end_token(json.is_boolean() ? Kind::boolean : Kind::integer);
  }
  tape.end_token(json.is_array() ? Kind::list : Kind::object);
  for (auto item = json.begin(); item != json.end(); ++item) {
    if (json.is_object()) tape.append(item.key());
    tape.end_key();
    copy(item.value(), tape);
  }
  tape.close(json.size());
}

}  // namespace

scan::Tape tape_of(std::string_view json) {
  if (auto tape = scan::Tape::of(json, limits::kDocumentDepth)) return std::move(*tape);
  // The slower reader has the last word, and can say what is wrong and where.
  scan::TapeWriter tape(json.size());
  copy(parse_json(json), tape);
  return tape.take();
}

Json tree_of(const scan::Token& token) {
  switch (token.kind()) {
    case Kind::text: return token.text();
    case Kind::list: {
      Json list = Json::array();
      for (const scan::Token& item : token) list.push_back(tree_of(item));
      return list;
    }
    case Kind::object: {
      Json object = Json::object();
      for (const scan::Token& member : token) object[std::string(member.key())] = tree_of(member);
      return object;
    }
    default: return parse_json(token.text());
  }
}

}  // namespace schedd::wire
