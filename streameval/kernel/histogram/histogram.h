// Class totals per score bucket.
//
// The buckets are a sorted run followed by a tail of new ones, which may repeat a key. Settling sorts
// the tail into the run, and coarsens to the lowest level with at most `max_buckets` keys. A long tail
// is instead put in place by a rank bitmap of the keys, where they allow one. Once scores start to repeat keys,
// an index finds most rows' buckets without a search. A row that it fails just joins the tail, so scores
// chosen to collide cost no more than a linear-time sort.
//
// From the moment that scores first share a bucket, a list of repeated scores tells which rows of such buckets tie.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "histogram/bucket.h"
#include "histogram/bucket_index.h"
#include "histogram/repeated_scores.h"

namespace streameval {

struct Resolution {
  size_t max_buckets;
  // Ascending. Each splits its bucket into pieces below, equal and above, which count as one key.
  std::vector<double> cuts;
};

// Whether some rows' weights can add up to this.
bool is_total(double total);
// Whether a bucket can end at this.
bool is_score(double score);

// Of the ties inside buckets of several scores. The notable ones are those that bounds and stored states use. Others
// are left out there, since how much of a tie was counted depends on the order of the rows.
enum class Ties { ALL, NOTABLE, NONE };

class Histogram {
 public:
  static constexpr int MAX_LEVEL = 64;

  explicit Histogram(std::shared_ptr<const Resolution> resolution)
      : resolution_(std::move(resolution)), max_buckets_(resolution_->max_buckets) {}

  // Does all that may need memory, so that adding n rows then cannot fail. It changes nothing of what is counted.
  void make_room(size_t n);
  // At most BLOCK rows, as `Loops::widen` gives them, after `make_room`. Weights may be null.
  void add(const double* scores, const uint8_t* classes, const double* weights, size_t n);
  // The next n rows are the last before `settle`, so one sort of them is quicker than an index.
  void expect(size_t n);
  void merge(const Histogram& settled, Ties which);
  void clear();

  // Takes the place of the resolution's `max_buckets`. A higher limit brings back nothing that was joined.
  void set_max_buckets(size_t max_buckets);
  bool may_exceed(size_t max_buckets) const { return std::min(max_buckets_, buckets_.size()) > max_buckets; }

  void settle();
  // Settles, and gives back the index and all spare room.
  void shrink();
  // These two are the canonical state once settled.
  int level() const { return level_; }
  const std::vector<Bucket>& buckets() const { return buckets_; }
  // Of a settled histogram: the limit that would give its buckets, if they are too coarse for the resolution's own.
  // Otherwise 0. It is read from the buckets, so it also holds for a cell that was taken from another store.
  size_t lowered_limit() const { return lowered_limit_; }
  // Of a settled histogram, in ascending order.
  std::vector<Tie> ties(Ties which) const;
  // Takes over what was stored; false, changing nothing, unless settling could have produced it.
  bool restore(int level, std::vector<Bucket> buckets, const std::vector<Tie>& ties, size_t rows);

 private:
  // Settling has a fixed cost, which this many new buckets share.
  static constexpr size_t MIN_TAIL = 128;

  enum class Intake {
    // Most rows have needed a bucket of their own, so each joins the tail without a look at the others.
    APPENDING,
    // Most rows find a bucket that is there, so an index is worth its upkeep.
    INDEXED
  };

  void add_with_repeats(const double* scores, const uint8_t* classes, const double* weights, size_t n);
  void add_to_buckets(const double* scores, const uint8_t* classes, const double* weights, size_t n);
  template <class Weight>
  void add_indexed(const double* scores, const uint8_t* classes, size_t n, Weight weight);
  Bucket& place(double score, uint64_t key);
  uint32_t& detour(uint64_t key, size_t side);
  bool is_cut(uint64_t key) const;
  template <class Sorted>
  void join(Sorted sorted, size_t n);
  void list_repeated_scores();
  bool settle_by_bitmap() noexcept;
  int fitting_level(const std::vector<Bucket>& buckets, int level) const;
  void combine();
  void mark_settled();
  size_t find_lowered_limit() const;
  size_t next_limit() const;
  size_t usual_room() const;
  void build_index();
  double fill_index(int bits, uint64_t multiplier);
  size_t piece(double score) const;

  std::shared_ptr<const Resolution> resolution_;
  size_t max_buckets_;
  std::vector<Bucket> buckets_;
  // The length of the sorted run, and the number of buckets at which the tail is next sorted into it.
  size_t settled_ = 0;
  size_t limit_ = MIN_TAIL;
  int level_ = 0;
  size_t lowered_limit_ = 0;

  size_t rows_ = 0;
  Intake intake_ = Intake::APPENDING;
  BucketIndex index_;
  // The keys that a cut divides, while there is an index. Their pieces have no home slot.
  std::vector<uint64_t> cut_keys_;
  // Empty at level 0, where every bucket has one score.
  RepeatedScores repeated_;
};

}  // namespace streameval
