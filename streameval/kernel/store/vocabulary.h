// The texts of keys, each as one integer: its token. A text that spells an integer plainly, as "7" and "-12" do, has
// that integer for its token. So a column of integer ids needs no text at all, and still meets CSV's text of them.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "store/numbering.h"

namespace streameval {

class Vocabulary {
 public:
  // Room to spell an integer in.
  using Spelling = std::array<char, 24>;

  int64_t token(std::string_view text);
  int64_t token(int64_t number) { return is_own_token(number) ? number : token_of_lowest(number); }
  // For a vocabulary that is never searched: a token for a text that may or may not have one already.
  int64_t list(std::string_view text);
  // Replaces up to BLOCK tokens of another vocabulary, which lie `stride` apart, with those that their texts have here.
  void translate(const Vocabulary& other, int64_t* tokens, size_t n, size_t stride);
  std::string_view text(int64_t token, Spelling& room) const;

  // The order of slices: texts of digits by length, so 2 before 10, and then all other texts.
  int compare(int64_t a, int64_t b) const;
  // An integer that rises in that order, though different tokens may share it.
  uint64_t rough_rank(int64_t token) const;
  // Likewise among tokens that share that rank and their texts' bytes before `start`. Null if its text ends there.
  std::optional<uint64_t> finer_rank(int64_t token, size_t start) const;

  size_t size() const { return texts_.size(); }
  void truncate(size_t count) noexcept { texts_.truncate(count); }

  // Some text starts with one of these characters.
  bool has_initial(std::string_view characters) const;

  static bool is_own_token(int64_t number) { return number >= FIRST_TEXT + NO_NUMBER; }

 private:
  // The lowest integers are not their own tokens, since the texts are numbered from here.
  static constexpr int64_t FIRST_TEXT = std::numeric_limits<int64_t>::min();

  int64_t token_of_lowest(int64_t number);

  Numbering<Texts> texts_;
};

// Only the spelling that an integer would be given counts, so "007", "+7" and "-0" are other texts.
std::optional<int64_t> plain_integer(std::string_view text);
std::string_view spelt(int64_t number, Vocabulary::Spelling& room);

}  // namespace streameval
