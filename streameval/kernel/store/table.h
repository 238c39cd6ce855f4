// Rows that are kept as they came, in the columns that their loop reads.
#pragma once

#include <cstring>

#include "bits.h"
#include "buffer.h"
#include "store/recipe.h"

namespace streameval {

class Table {
 public:
  Table(const Recipe& recipe, Loop loop)
      : loop_(loop), first_bytes_(recipe.first_bytes(loop)), second_bytes_(recipe.second_bytes(loop)) {}

  Loop loop() const { return loop_; }
  size_t size() const { return size_; }
  size_t bytes() const { return size_ * row_bytes(); }
  bool has_weights() const { return has_weights_; }
  size_t row_bytes() const { return first_bytes_ + second_bytes_ + (has_weights_ ? sizeof(double) : 0); }
  Rows rows() const;

  // After this, that many more rows fit. If memory runs out, the rows stay as they are.
  void reserve(size_t more, bool with_weights);
  void shrink(size_t rows) noexcept;
  // The new rows of a longer table must then be written.
  void resize(size_t rows) noexcept { size_ = rows; }

  // Copies n rows from `start` on to the place `at`. They may be this table's own.
  void write(size_t at, const Rows& rows, size_t start, size_t n) noexcept;
  void append(const Rows& rows, size_t start, size_t n) noexcept {
    write(size_, rows, start, n);
    size_ += n;
  }

  void write(size_t at, const Table& from, size_t start, size_t n) noexcept {
    if (n > FEW_ROWS) return write(at, from.rows(), start, n);
    for (size_t row = start; row < start + n; ++row, ++at) {
      copy_value(first_.data(), at, from.first_.data(), row, first_bytes_);
      copy_value(second_.data(), at, from.second_.data(), row, second_bytes_);
      if (has_weights_) weights_[at] = from.has_weights_ ? from.weights_[row] : 1;
    }
  }
  // Fills an empty table that has room. Row i goes to the place next[groups[i]], which then moves on.
  void scatter(const Rows& rows, const uint32_t* groups, size_t* next) noexcept;

  void prefetch_row(size_t row) const noexcept {
    prefetch(first_.data() + first_bytes_ * row);
    prefetch(second_.data() + second_bytes_ * row);
  }

  // Whether at least `count` of these rows differ from one another. It may miss that by a quarter.
  bool has_distinct(size_t start, size_t end, size_t count) const;

 private:
  // So few are copied sooner than a call of memmove returns.
  static constexpr size_t FEW_ROWS = 12;

  // A size that is known when compiling makes the copy one instruction.
  static void copy_value(uint8_t* to, size_t at, const uint8_t* from, size_t row, size_t bytes) noexcept {
    if (bytes == 8) {
      std::memmove(to + 8 * at, from + 8 * row, 8);
    } else if (bytes == 1) {
      to[at] = from[row];
    } else if (bytes > 0) {
      std::memmove(to + bytes * at, from + bytes * row, bytes);
    }
  }

  Loop loop_;
  size_t first_bytes_;
  size_t second_bytes_;
  size_t size_ = 0;
  bool has_weights_ = false;
  Buffer<uint8_t> first_;
  Buffer<uint8_t> second_;
  Buffer<double> weights_;
};

}  // namespace streameval
