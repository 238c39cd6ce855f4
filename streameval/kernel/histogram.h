// Class totals per score bucket.
//
// The buckets are a sorted run followed by a tail of new ones, which may repeat a key. Settling sorts
// the tail into the run, and coarsens to the lowest level with at most `max_buckets` keys. Once scores
// start to repeat keys, an index finds most rows' buckets without a search. A row that it fails just
// joins the tail, so scores chosen to collide cost no more than a linear-time sort.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "bucket.h"
#include "bucket_index.h"

namespace streameval {

struct Resolution {
  size_t max_buckets;
  // Ascending. Each splits its bucket into pieces below, equal and above, which count as one key.
  std::vector<double> cuts;
};

class Histogram {
 public:
  static constexpr int MAX_LEVEL = 64;

  explicit Histogram(std::shared_ptr<const Resolution> resolution) : resolution_(std::move(resolution)) {}
  Histogram(const Histogram& other);
  Histogram(Histogram&&) = default;

  // At most BLOCK rows, as `Loops::widen` gives them. Weights may be null.
  void add(const double* scores, const uint8_t* classes, const double* weights, size_t n);
  void merge(Histogram& other);

  void settle();
  // These two are the canonical state once settled.
  int level() const { return level_; }
  const std::vector<Bucket>& buckets() const { return buckets_; }
  // Takes over stored buckets; false, changing nothing, unless settling could have produced them.
  bool restore(int level, std::vector<Bucket> buckets);

 private:
  static constexpr size_t MIN_TAIL = 128;

  template <class Weight>
  void add_indexed(const double* scores, const uint8_t* classes, size_t n, Weight weight);
  void gather();
  Bucket& place(double score, uint64_t key);
  uint32_t& detour(uint64_t key, size_t side);
  bool is_cut(uint64_t key) const;
  void join(const Bucket* sorted, size_t n);
  int fitting_level(const std::vector<Bucket>& buckets, int level) const;
  void combine();
  void mark_settled();
  void build_index();
  double fill_index(int bits, uint64_t multiplier);
  size_t piece(double score) const;

  std::shared_ptr<const Resolution> resolution_;
  std::vector<Bucket> buckets_;
  size_t settled_ = 0;
  size_t limit_ = MIN_TAIL;
  int level_ = 0;

  size_t rows_ = 0;
  bool repeats_ = false;
  BucketIndex index_;
  // The last buckets that are one row each, and not in the index.
  size_t loose_ = 0;
  // The keys that a cut divides, while there is an index. Their pieces have no home slot.
  std::vector<uint64_t> cut_keys_;
};

}  // namespace streameval
