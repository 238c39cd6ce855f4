// Class totals per score bucket.
//
// The buckets are a sorted run followed by a tail of new ones, which may repeat a key. Settling sorts
// the tail into the run, and coarsens to the lowest level with at most `max_buckets` keys. A long tail
// is instead put in place by a rank bitmap of the keys, where they allow one. Once scores start to repeat keys,
// an index finds most rows' buckets without a search. A row that it fails just joins the tail, so scores
// chosen to collide cost no more than a linear-time sort.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "histogram/bucket.h"
#include "histogram/bucket_index.h"

namespace streameval {

struct Resolution {
  size_t max_buckets;
  // Ascending. Each splits its bucket into pieces below, equal and above, which count as one key.
  std::vector<double> cuts;
};

// Whether some rows' weights can add up to this.
bool is_total(double total);

class Histogram {
 public:
  static constexpr int MAX_LEVEL = 64;

  explicit Histogram(std::shared_ptr<const Resolution> resolution) : resolution_(std::move(resolution)) {}

  // Does all that may need memory, so that adding n rows then cannot fail. It changes nothing of what is counted.
  void make_room(size_t n);
  // At most BLOCK rows, as `Loops::widen` gives them, after `make_room`. Weights may be null.
  void add(const double* scores, const uint8_t* classes, const double* weights, size_t n);
  // The next n rows are the last before `settle`, so one sort of them is quicker than an index.
  void expect(size_t n);
  void merge(const Histogram& settled);
  void clear();

  void settle();
  // These two are the canonical state once settled.
  int level() const { return level_; }
  const std::vector<Bucket>& buckets() const { return buckets_; }
  // Takes over stored buckets; false, changing nothing, unless settling could have produced them.
  bool restore(int level, std::vector<Bucket> buckets);

 private:
  // Settling has a fixed cost, which this many new buckets share.
  static constexpr size_t MIN_TAIL = 128;

  enum class Intake {
    // Most rows have needed a bucket of their own, so each joins the tail without a look at the others.
    APPENDING,
    // Most rows find a bucket that is there, so an index is worth its upkeep.
    INDEXED
  };

  template <class Weight>
  void add_indexed(const double* scores, const uint8_t* classes, size_t n, Weight weight);
  Bucket& place(double score, uint64_t key);
  uint32_t& detour(uint64_t key, size_t side);
  bool is_cut(uint64_t key) const;
  template <class Sorted>
  void join(Sorted sorted, size_t n);
  bool settle_by_bitmap() noexcept;
  int fitting_level(const std::vector<Bucket>& buckets, int level) const;
  void combine();
  void mark_settled();
  size_t next_limit() const;
  size_t usual_room() const;
  void build_index();
  double fill_index(int bits, uint64_t multiplier);
  size_t piece(double score) const;

  std::shared_ptr<const Resolution> resolution_;
  std::vector<Bucket> buckets_;
  // The length of the sorted run, and the number of buckets at which the tail is next sorted into it.
  size_t settled_ = 0;
  size_t limit_ = MIN_TAIL;
  int level_ = 0;

  size_t rows_ = 0;
  Intake intake_ = Intake::APPENDING;
  BucketIndex index_;
  // The keys that a cut divides, while there is an index. Their pieces have no home slot.
  std::vector<uint64_t> cut_keys_;
};

}  // namespace streameval
