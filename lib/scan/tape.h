#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace schedd::scan {

/// One JSON value on a Tape. What is inside it follows it there.
class Token {
 public:
  enum class Kind : std::uint8_t { null, boolean, integer, decimal, text, list, object };

  class Iterator {
   public:
    explicit Iterator(const Token* at) : at_(at) {}

    const Token& operator*() const { return *at_; }
    Iterator& operator++() {
      at_ += at_->span_;
      return *this;
    }
    bool operator==(const Iterator&) const = default;

   private:
    const Token* at_;
  };

  Kind kind() const { return kind_; }
  /// Empty unless it is a member of an object.
  std::string_view key() const { return {bytes_, key_size_}; }
  /// Of a text, without its escapes. Of any other scalar, as it was typed.
  std::string_view text() const { return {bytes_ + key_size_, size_}; }

  // Of a list or an object.
  std::size_t size() const { return size_; }
  Iterator begin() const { return Iterator(this + 1); }
  Iterator end() const { return Iterator(this + span_); }

 private:
  friend class TapeWriter;

  const char* bytes_ = nullptr;
  std::uint32_t key_size_ = 0;
  std::uint32_t size_ = 0;
  /// How many tokens it takes, with itself.
  std::uint32_t span_ = 1;
  Kind kind_ = Kind::null;
};

/// JSON as one flat list. It takes a few allocations to make, where a tree takes some for each
/// value.
class Tape {
 public:
  /// Unset if the text is not one value in UTF-8, repeats a key or is nested too deeply; and for a
  /// few good numbers with vast exponents.
  static std::optional<Tape> of(std::string_view text, std::size_t most_depth);

  Tape(Tape&&) = default;

  const Token& root() const { return tokens_.front(); }

 private:
  friend class TapeWriter;

  Tape() = default;

  /// The keys and texts, end to end. It has room for all from the start, and so never moves.
  std::vector<char> bytes_;
  std::vector<Token> tokens_;
};

class TapeWriter {
 public:
  /// `bytes` is at least the size of all the keys and texts.
  explicit TapeWriter(std::size_t bytes);

  /// Part of the next token's key or, after end_key(), of its text.
  void append(std::string_view part) {
    tape_.bytes_.insert(tape_.bytes_.end(), part.begin(), part.end());
  }
  void end_key() { key_size_ = tape_.bytes_.size() - used_; }
  /// After a list or an object, tokens are inside it until close().
  void end_token(Token::Kind kind);
  const Token& close(std::size_t size);
  Tape take() { return std::move(tape_); }

 private:
  Tape tape_;
  /// The bytes after these belong to the next token.
  std::size_t used_ = 0;
  std::size_t key_size_ = 0;
  std::vector<std::size_t> open_;
};

}  // namespace schedd::scan
