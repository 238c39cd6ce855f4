// The bits of a float64, and the bucket key that a score's bits give.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace streameval {
// Internal linkage: a copy compiled for AVX-512 must never be linked into baseline code.
namespace {

constexpr uint64_t SIGN = uint64_t{1} << 63;
constexpr uint64_t MANTISSA = (uint64_t{1} << 52) - 1;

template <class To, class From>
inline To cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

// An integer that sorts as the score does. Adding 0.0 turns -0.0 into 0.0.
template <class Integer = uint64_t, class Score>
inline Integer ordered(Score score) {
  const Integer bits = cast<Integer>(score + 0.0);
  return bits ^ ((Integer{} - (bits >> 63)) | SIGN);
}

// The key at level 1. Between 0.5 and 1 it is built from 1 - score, which is exact, so that buckets
// shrink toward 1 as they do toward 0. Dropping the lowest bit makes room for those 52 more binades.
template <class Integer = uint64_t, class Score>
inline Integer folded(Score score) {
  constexpr uint64_t HALF = 0x3FE0000000000000;
  const Integer plain = ordered<Integer>(score) >> 1;
  const Integer mirrored = ((HALF - cast<Integer>(1.0 - score)) >> 1) + ((HALF | SIGN) >> 1);
  const Integer upper = score < 1.0 ? mirrored : plain + (uint64_t{52} << 51);
  return score > 0.5 ? upper : plain;
}

// Scores share a bucket at a level when their keys are equal. These keys are part of the stored format.
template <class Integer = uint64_t, class Score>
inline Integer bucket_key(Score score, int level) {
  return level == 0 ? ordered<Integer>(score) : folded<Integer>(score) >> (level - 1);
}

// The number of bits up to and including the highest one that is set.
inline int bit_width(uint64_t x) {
#ifdef __GNUC__
  return x ? 64 - __builtin_clzll(x) : 0;
#else
  int width = 0;
  for (; x; x >>= 1) ++width;
  return width;
#endif
}

// Harmless for any address.
inline void prefetch([[maybe_unused]] uintptr_t address) {
#ifdef __GNUC__
  __builtin_prefetch(reinterpret_cast<const void*>(address), 1);
  // Without this, GCC drops a call of any function that does nothing else.
  asm volatile("");
#endif
}
inline void prefetch(const void* address) { prefetch(reinterpret_cast<uintptr_t>(address)); }
// A loop that touches memory at random asks for that of the row this far ahead.
constexpr size_t AHEAD = 16;

}  // namespace
}  // namespace streameval
