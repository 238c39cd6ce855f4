#include "store/vocabulary.h"

#include <algorithm>
#include <charconv>

namespace streameval {
namespace {

constexpr size_t MAX_DIGITS = 18;

bool is_digits(std::string_view text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), [](char c) { return '0' <= c && c <= '9'; });
}

int64_t value_of(std::string_view digits) {
  int64_t value = 0;
  for (const char digit : digits) value = 10 * value + (digit - '0');
  return value;
}

}  // namespace

std::optional<int64_t> plain_integer(std::string_view text) {
  const bool negative = !text.empty() && text[0] == '-';
  const std::string_view digits = text.substr(negative);
  if (digits.size() > MAX_DIGITS || !is_digits(digits) || (digits[0] == '0' && text.size() > 1)) return std::nullopt;
  return negative ? -value_of(digits) : value_of(digits);
}

std::string_view spelt(int64_t number, Vocabulary::Spelling& room) {
  const char* end = std::to_chars(room.data(), room.data() + room.size(), number).ptr;
  return {room.data(), static_cast<size_t>(end - room.data())};
}

int64_t Vocabulary::token(std::string_view text) {
  if (const std::optional<int64_t> number = plain_integer(text)) return *number;
  return FIRST_TEXT + texts_.number(text);
}

int64_t Vocabulary::token_of_long(int64_t number) {
  Spelling room;
  return token(spelt(number, room));
}

std::string_view Vocabulary::text(int64_t token, Spelling& room) const {
  return is_own_token(token) ? spelt(token, room) : texts_[token - FIRST_TEXT];
}

int Vocabulary::compare(int64_t a, int64_t b) const {
  if (a == b) return 0;
  Spelling first_room, second_room;
  const std::string_view first = text(a, first_room), second = text(b, second_room);
  const bool first_is_digits = is_digits(first);
  if (first_is_digits != is_digits(second)) return first_is_digits ? -1 : 1;
  if (first_is_digits && first.size() != second.size()) return first.size() < second.size() ? -1 : 1;
  return first.compare(second);
}

uint64_t Vocabulary::rough_rank(int64_t token) const {
  constexpr uint64_t OTHER_TEXTS = uint64_t{1} << 63;
  if (token >= 0 && is_own_token(token)) {
    // What its digits would give below, without spelling them.
    uint64_t leading_one = 10;
    while (leading_one <= static_cast<uint64_t>(token)) leading_one *= 10;
    return leading_one + static_cast<uint64_t>(token);
  }
  Spelling room;
  const std::string_view word = text(token, room);
  if (is_digits(word)) {
    if (word.size() > MAX_DIGITS) return OTHER_TEXTS - 1;
    // A leading 1 puts longer texts after shorter ones, also if they start with zeros.
    uint64_t rank = 1;
    for (const char digit : word) rank = 10 * rank + static_cast<uint64_t>(digit - '0');
    return rank;
  }
  uint64_t leading_bytes = 0;
  for (size_t i = 0; i < 8; ++i) leading_bytes = leading_bytes << 8 | (i < word.size() ? uint8_t(word[i]) : 0);
  return OTHER_TEXTS | leading_bytes >> 1;
}

}  // namespace streameval
