// What becomes of rows, and how many of them each cell has.
#pragma once

#include <cstdint>
#include <tuple>

#include "bits.h"
#include "buffer.h"

namespace streameval {

// What becomes of a row of a chunk. An unscored row is skipped, for lack of a prediction. A blank one is unscored, and
// lacks another value too, such as its label. An ungraded one is skipped, and is the first row of a ranking's group
// that has no grade, so these count such groups. A chunk with a refused row never reaches a store.
enum Fate : uint8_t { USED, SKIPPED, UNSCORED, BLANK, MASKED, UNGRADED, REFUSED };

// The skipped rows include the unscored and the ungraded ones, and the unscored rows include the blank ones.
struct Counts {
  uint64_t used = 0;
  uint64_t skipped = 0;
  uint64_t unscored = 0;
  uint64_t blank = 0;
  uint64_t ungraded = 0;

  static Counts of(uint8_t fate, uint64_t rows = 1) {
    const bool is_skipped = fate != USED && fate != MASKED, is_unscored = fate == UNSCORED || fate == BLANK;
    return {rows * (fate == USED), rows * is_skipped, rows * is_unscored, rows * (fate == BLANK),
            rows * (fate == UNGRADED)};
  }

  uint64_t seen() const { return used + skipped; }
  bool operator==(const Counts& other) const {
    return std::tie(used, skipped, unscored, blank, ungraded) ==
           std::tie(other.used, other.skipped, other.unscored, other.blank, other.ungraded);
  }
  Counts& operator+=(const Counts& other) {
    used += other.used;
    skipped += other.skipped;
    unscored += other.unscored;
    blank += other.blank;
    ungraded += other.ungraded;
    return *this;
  }
};

// Most stores skip no row, and then take one number a cell.
class CellCounts {
 public:
  size_t size() const { return used_.size(); }
  uint64_t used(size_t cell) const { return used_[cell]; }
  Counts operator[](size_t cell) const {
    Counts counts = has_skips_ ? skips_[cell] : Counts();
    counts.used = used_[cell];
    return counts;
  }
  void prefetch_cell(size_t cell) const { prefetch(&used_[cell]); }

  // After this, growing to that many cells cannot throw. Skipped rows may be added once a call had `with_skips`.
  void reserve(size_t cells, bool with_skips) {
    reserve_more(used_, cells - size());
    if (has_skips_ || with_skips) reserve_more(skips_, cells - skips_.size());
    has_skips_ |= with_skips;
    resize(size());
  }
  void resize(size_t cells) noexcept {
    used_.resize(cells);
    if (has_skips_) skips_.resize(cells);
  }

  void add(size_t cell, const Counts& counts) noexcept {
    used_[cell] += counts.used;
    if (counts.skipped | counts.unscored) skips_[cell] += counts;
  }
  void clear(size_t cell) noexcept {
    used_[cell] = 0;
    if (has_skips_) skips_[cell] = Counts();
  }

 private:
  LargeVector<uint64_t> used_;
  // Their `used` is not read.
  LargeVector<Counts> skips_;
  bool has_skips_ = false;
};

}  // namespace streameval
