#include "store/vocabulary.h"

#include <algorithm>
#include <charconv>

#include "loops.h"

namespace streameval {
namespace {

// So many digits, after a leading 1, make a number under 2^61.
constexpr size_t RANKED_DIGITS = 18;

bool is_digits(std::string_view text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), [](char c) { return '0' <= c && c <= '9'; });
}

uint64_t eight_bytes(std::string_view text, size_t start) {
  uint64_t bytes = 0;
  for (size_t i = start; i < start + 8; ++i) bytes = bytes << 8 | (i < text.size() ? uint8_t(text[i]) : 0);
  return bytes;
}

std::optional<int64_t> own_token(std::string_view text) {
  const std::optional<int64_t> number = plain_integer(text);
  return number && Vocabulary::is_own_token(*number) ? number : std::nullopt;
}

}  // namespace

std::optional<int64_t> plain_integer(std::string_view text) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  if (text[text[0] == '-'] == '0' && text.size() > 1) return std::nullopt;
  return number;
}

std::string_view spelt(int64_t number, Vocabulary::Spelling& room) {
  const char* end = std::to_chars(room.data(), room.data() + room.size(), number).ptr;
  return {room.data(), static_cast<size_t>(end - room.data())};
}

int64_t Vocabulary::token(std::string_view text) {
  const std::optional<int64_t> own = own_token(text);
  return own ? *own : FIRST_TEXT + texts_.number(Text::of(text));
}

int64_t Vocabulary::list(std::string_view text) {
  const std::optional<int64_t> own = own_token(text);
  return own ? *own : FIRST_TEXT + texts_.list(Text::of(text));
}

int64_t Vocabulary::token_of_lowest(int64_t number) {
  Spelling room;
  return token(spelt(number, room));
}

void Vocabulary::translate(const Vocabulary& other, int64_t* tokens, size_t n, size_t stride) {
  int64_t* of_texts[BLOCK];
  size_t count = 0;
  for (size_t i = 0; other.size() > 0 && i < n; ++i) {
    if (!is_own_token(tokens[i * stride])) of_texts[count++] = &tokens[i * stride];
  }
  uint32_t numbers[BLOCK];
  texts_.number_all(count, [&](size_t i) { return other.texts_[*of_texts[i] - FIRST_TEXT]; }, numbers);
  for (size_t i = 0; i < count; ++i) *of_texts[i] = FIRST_TEXT + numbers[i];
}

std::string_view Vocabulary::text(int64_t token, Spelling& room) const {
  return is_own_token(token) ? spelt(token, room) : texts_[token - FIRST_TEXT].bytes;
}

bool Vocabulary::has_initial(std::string_view characters) const {
  for (size_t number = 0; number < size(); ++number) {
    if (texts_[number].bytes.substr(0, 1).find_first_of(characters) == 0) return true;
  }
  return false;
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
  constexpr uint64_t ONE_DIGIT_MORE = uint64_t{1} << 61, LONGER_DIGITS = 2 * ONE_DIGIT_MORE,
                     OTHER_TEXTS = 2 * LONGER_DIGITS;
  if (0 <= token && token < 1'000'000'000'000'000'000) {
    // What its digits would give below, without spelling them.
    uint64_t leading_one = 10;
    while (leading_one <= static_cast<uint64_t>(token)) leading_one *= 10;
    return leading_one + static_cast<uint64_t>(token);
  }
  Spelling room;
  const std::string_view word = text(token, room);
  if (!is_digits(word)) return OTHER_TEXTS | eight_bytes(word, 0) >> 1;
  if (word.size() > RANKED_DIGITS + 1) return LONGER_DIGITS + word.size();
  // A leading 1 puts longer texts after shorter ones, also if they start with zeros.
  uint64_t rank = 1;
  for (const char digit : word.substr(0, RANKED_DIGITS)) rank = 10 * rank + static_cast<uint64_t>(digit - '0');
  return word.size() > RANKED_DIGITS ? ONE_DIGIT_MORE + rank : rank;
}

std::optional<uint64_t> Vocabulary::finer_rank(int64_t token, size_t start) const {
  Spelling room;
  const std::string_view word = text(token, room);
  return start < word.size() ? std::optional(eight_bytes(word, start)) : std::nullopt;
}

}  // namespace streameval
