#include "store/table.h"

#include "bits.h"
#include "histogram/bucket_index.h"

namespace streameval {
namespace {

// A float, an integer or eight marks, at any address.
struct Bytes8 {
  unsigned char bytes[8];
};

// Columns of float32 are widened. Any other is already in the form that is kept.
void write_values(void* to, Column from, size_t bytes, size_t start, size_t n) {
  if (bytes == 0 || n == 0) return;
  if (from.type == Type::FLOAT32) {
    const size_t width = bytes / sizeof(double);
    std::copy_n(static_cast<const float*>(from.data) + start * width, n * width, static_cast<double*>(to));
  } else {
    std::memmove(to, static_cast<const uint8_t*>(from.data) + start * bytes, n * bytes);
  }
}

// Value i of the n from `start` on goes to places[i].
void scatter_values(void* to, const size_t* places, Column from, size_t bytes, size_t start, size_t n) {
  const auto copy = [&](auto* targets, const auto* values) {
    for (size_t i = 0; i < n; ++i) targets[places[i]] = values[start + i];
  };
  if (bytes == 1) return copy(static_cast<uint8_t*>(to), static_cast<const uint8_t*>(from.data));
  if (bytes == 8 && from.type == Type::FLOAT32)
    return copy(static_cast<double*>(to), static_cast<const float*>(from.data));
  if (bytes == 8) return copy(static_cast<Bytes8*>(to), static_cast<const Bytes8*>(from.data));
  for (size_t i = 0; bytes > 0 && i < n; ++i)
    write_values(static_cast<uint8_t*>(to) + places[i] * bytes, from, bytes, start + i, 1);
}

}  // namespace

Rows Table::rows() const {
  return {loop_, {first_.data()}, {second_.data()}, {has_weights_ ? weights_.data() : nullptr}, size_};
}

void Table::reserve(size_t more, bool with_weights) {
  first_.reserve((size_ + more) * first_bytes_);
  second_.reserve((size_ + more) * second_bytes_);
  if (with_weights || has_weights_) weights_.reserve(size_ + more);
  if (with_weights && !has_weights_) {
    std::fill_n(weights_.data(), size_, 1.0);
    has_weights_ = true;
  }
}

void Table::shrink(size_t rows) noexcept {
  first_.shrink(rows * first_bytes_);
  second_.shrink(rows * second_bytes_);
  weights_.shrink(rows);
}

void Table::write(size_t at, const Rows& rows, size_t start, size_t n) noexcept {
  write_values(first_.data() + at * first_bytes_, rows.first, first_bytes_, start, n);
  write_values(second_.data() + at * second_bytes_, rows.second, second_bytes_, start, n);
  if (rows.weights.data) {
    write_values(weights_.data() + at, rows.weights, sizeof(double), start, n);
  } else if (has_weights_) {
    std::fill_n(weights_.data() + at, n, 1.0);
  }
}

void Table::scatter(const Rows& rows, const uint32_t* groups, size_t* next) noexcept {
  for (size_t start = 0; start < rows.size; start += BLOCK) {
    const size_t n = std::min(BLOCK, rows.size - start);
    size_t places[BLOCK];
    for (size_t i = 0; i < n; ++i) places[i] = next[groups[start + i]]++;
    scatter_values(first_.data(), places, rows.first, first_bytes_, start, n);
    scatter_values(second_.data(), places, rows.second, second_bytes_, start, n);
    if (has_weights_) scatter_values(weights_.data(), places, rows.weights, sizeof(double), start, n);
  }
  size_ = rows.size;
}

// Each row sets the bit that its hash picks, so the bits that are set are at most the distinct rows.
bool Table::has_distinct(size_t start, size_t end, size_t count) const {
  if (end - start < count) return false;
  const int bits = std::max(bit_width(count) + 1, 6);
  std::vector<uint64_t> seen(size_t{1} << (bits - 6));
  size_t found = 0;
  for (size_t row = start; row < end && found < count; ++row) {
    uint64_t first = 0, second = 0;
    std::memcpy(&first, first_.data() + row * first_bytes_, 8);
    if (second_bytes_ == 8) std::memcpy(&second, second_.data() + 8 * row, 8);
    const uint64_t bit = mixed(mixed(first) + second) >> (64 - bits);
    found += !(seen[bit / 64] >> bit % 64 & 1);
    seen[bit / 64] |= uint64_t{1} << bit % 64;
  }
  return found >= count;
}

}  // namespace streameval
