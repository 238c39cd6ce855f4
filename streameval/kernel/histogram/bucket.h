#pragma once

namespace streameval {

// The rows whose scores share a key: their lowest and highest score, and the weight of each class.
// This is also the layout of a row in Python's tables of buckets.
struct BucketRow {
  double low, high;
  double totals[2];

  double weight() const { return totals[0] + totals[1]; }
};

// In a histogram, no bucket straddles two cache lines.
struct alignas(32) Bucket : BucketRow {};

}  // namespace streameval
