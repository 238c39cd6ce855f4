// The few scores that many of a histogram's rows share, each with the weight of each class that is certainly on it.
//
// A bucket of several scores cannot tell that most of its rows tie, and this list can. A score is nominated when a
// sample meets it twice, or when it comes as a heavy bucket of its own, and is counted from then on. So a count may
// fall short, by an amount that depends on the order of the rows, but it is never too high.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "histogram/bucket.h"

namespace streameval {

struct Tie {
  double score;
  double totals[2];
  // It has been met more than once, so it is more than one heavy row.
  bool has_parts;

  double weight() const { return totals[0] + totals[1]; }
  BucketRow as_bucket() const { return {score, score, {totals[0], totals[1]}}; }
};

class RepeatedScores {
 public:
  // The heaviest ties that are kept.
  static constexpr size_t MAX_TIES = 64;
  // With the newcomers, and the nominees of one block.
  static constexpr size_t MAX_ENTRIES = 128;

  // After this, the steps for a block of rows need no memory.
  void make_room();
  void shrink() { entries_.shrink_to_fit(); }

  // The steps for at most BLOCK rows. The first samples one in `stride`. If there is then an entry, the rows are
  // counted, one by one or as a total for each entry, and finished. Weights may be null.
  void sample_rows(const double* scores, size_t n, size_t stride) noexcept;
  void count_rows(const double* scores, const uint8_t* classes, const double* weights, size_t n) noexcept;
  void count(size_t entry, const double (&totals)[2]) noexcept { entries_[entry].add(totals); }
  void finish_rows(const double* weights, size_t n) noexcept;

  // The buckets hold about this many rows. They may come in any order, and repeat a score. `ties` are those inside the
  // buckets of several scores.
  void add_buckets(const Bucket* buckets, size_t n, size_t rows, const std::vector<Tie>& ties = {});
  // Like `add_buckets`, but keeps every one of `ties`, so that a loaded state has the bytes that it came from.
  void restore(const std::vector<Bucket>& buckets, size_t rows, const std::vector<Tie>& ties);

  // In ascending order.
  size_t size() const { return entries_.size(); }
  const Tie& operator[](size_t i) const { return entries_[i]; }

 private:
  struct Entry : Tie {
    // What `passed_` was when it was nominated.
    double since;

    void add(const double (&more)[2]) {
      has_parts |= weight() > 0 && more[0] + more[1] > 0;
      totals[0] += more[0];
      totals[1] += more[1];
    }
  };

  bool was_sampled(double score) noexcept;
  uint32_t next_phase() noexcept;
  Entry* find(double score) noexcept;
  Entry& nominate(double score);
  void prune() noexcept;

  std::vector<Entry> entries_;
  // A hash table of fingerprints of the latest samples. Each takes the place of whichever had its slot.
  std::vector<uint32_t> samples_;
  // Varies the places that are sampled, so that no regular pattern of rows hides from them.
  uint32_t phase_ = 0;
  // The weight of all rows that came while there was an entry.
  double passed_ = 0;
};

}  // namespace streameval
