// Sends each cluster's rows to one of a few groups, by a fixed hash of its key's text. The hash is part of the
// stored format: states whose clusters were dealt in another way could not be merged.
#pragma once

#include <cstdint>
#include <string_view>

#include "store/vocabulary.h"

namespace streameval {

constexpr int GROUP_BITS = 5;
constexpr int64_t GROUPS = 1 << GROUP_BITS;

inline uint64_t fnv1a(std::string_view text) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const char each : text) hash = (hash ^ static_cast<uint8_t>(each)) * 0x100000001B3;
  return hash;
}

// Gives tokens as a vocabulary does, but each is a group. A number and its plain text have the same one.
struct Grouping {
  static int64_t token(int64_t number) {
    // One of 19 digits is hashed as a text.
    constexpr int64_t LONG = 1'000'000'000'000'000'000;
    if (-LONG < number && number < LONG) return group_of(static_cast<uint64_t>(number));
    Vocabulary::Spelling room;
    return group_of(fnv1a(spelt(number, room)));
  }

  static int64_t token(std::string_view text) {
    if (const std::optional<int64_t> number = plain_integer(text)) return token(*number);
    return group_of(fnv1a(text));
  }

 private:
  // The top bits of SplitMix64's output, so that ids which count up, or step by 32, spread as random ones do.
  static int64_t group_of(uint64_t bits) {
    bits += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return static_cast<int64_t>(bits >> (64 - GROUP_BITS));
  }
};

}  // namespace streameval
