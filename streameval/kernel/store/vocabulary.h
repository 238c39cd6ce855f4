// The texts of keys, each as one integer: its token. A text that spells an integer plainly, as "7" and "-12" do, has
// that integer for its token. So a column of integer ids needs no text at all, and still meets CSV's text of them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "store/numbering.h"

namespace streameval {

class Vocabulary {
 public:
  // Room to spell an integer in.
  using Spelling = std::array<char, 24>;

  int64_t token(std::string_view text);
  int64_t token(int64_t number) { return is_own_token(number) ? number : token_of_long(number); }
  // The token of another vocabulary's token.
  int64_t token(const Vocabulary& other, int64_t theirs) {
    return is_own_token(theirs) ? theirs : token(other.texts_[theirs - FIRST_TEXT]);
  }
  std::string_view text(int64_t token, Spelling& room) const;

  // The order of slices: texts of digits by length, so 2 before 10, and then all other texts.
  int compare(int64_t a, int64_t b) const;
  // An integer that rises in that order, though different tokens may share it.
  uint64_t rough_rank(int64_t token) const;

  size_t size() const { return texts_.size(); }
  void truncate(size_t count) noexcept { texts_.truncate(count); }

  static bool is_own_token(int64_t number) { return -FIRST_TEXT < number && number < FIRST_TEXT; }

 private:
  // Integers of up to 18 digits are their own tokens, and the other texts are numbered from here.
  static constexpr int64_t FIRST_TEXT = 1'000'000'000'000'000'000;

  int64_t token_of_long(int64_t number);

  Numbering<Texts> texts_;
};

// Only the spelling that an integer would be given counts, so "007", "+7" and "-0" are other texts.
std::optional<int64_t> plain_integer(std::string_view text);
std::string_view spelt(int64_t number, Vocabulary::Spelling& room);

}  // namespace streameval
