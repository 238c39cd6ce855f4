// How a store's histograms share a budget of buckets.
//
// A histogram with n rows and a limit of L buckets is charged min(n, L). The limit is the recipe's `max_buckets` if all
// the charges then fit, or else the largest power of two for which they do, down to a floor. Rows only add to the
// charges, so a limit only falls, and depends on nothing but the rows.
#pragma once

#include <cstdint>
#include <limits>
#include <unordered_map>
#include <vector>

#include "store/recipe.h"

namespace streameval {

struct Budget {
  size_t buckets = std::numeric_limits<size_t>::max();
  // Where panes expire, a shared limit could rise again. So each pane has this many buckets to itself.
  bool is_for_each_pane = false;

  // Whether this many rows, in any cells, could be more than it allows.
  bool can_bind(const Recipe& recipe, uint64_t rows = std::numeric_limits<uint64_t>::max()) const;
};

// The limit in each pane.
class BucketLimits {
 public:
  static constexpr size_t FLOOR = 1024;

  // Adds up the charges of a store's cells.
  class Tally {
   public:
    Tally(const Recipe& recipe, Budget budget);
    void add(int64_t pane, uint64_t rows);
    BucketLimits limits() const;

   private:
    // The limits that may be chosen, from the highest down.
    size_t choice(size_t i) const;

    const Recipe& recipe_;
    Budget budget_;
    size_t choices_;
    // What each choice would charge each pane, for one histogram of each cell.
    std::unordered_map<int64_t, std::vector<uint64_t>> charges_;
  };

  // The recipe's own, everywhere.
  explicit BucketLimits(const Recipe& recipe) : usual_(recipe.resolution->max_buckets) {}

  bool binds() const { return !lowered_.empty(); }
  size_t of(int64_t pane) const;

 private:
  size_t usual_;
  // Unless each pane has a limit of its own, pane 0 stands for all.
  bool is_for_each_pane_ = false;
  std::unordered_map<int64_t, size_t> lowered_;
};

}  // namespace streameval
