#pragma once

#include <cstddef>

namespace streameval {

// The rows whose scores share a key: their lowest and highest score, and the weight of each class.
struct alignas(32) Bucket {
  double low, high;
  double totals[2];
};

// Writes the buckets to `sorted` in order of their lowest score, in linear time. Scrambles `buckets`.
void sort_buckets(Bucket* buckets, Bucket* sorted, size_t n);

}  // namespace streameval
