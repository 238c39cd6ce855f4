// What the functions that Python calls have in common.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <limits>
#include <optional>
#include <stdexcept>

#include "summary.h"

namespace nb = nanobind;

namespace streameval {

template <class Element>
using Vector = nb::ndarray<const Element, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
template <class Element>
using Matrix = nb::ndarray<Element, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

constexpr double INF = std::numeric_limits<double>::infinity();

// Lets other threads run, unless the work is too small to be worth queueing for the GIL again.
class Unlocked {
 public:
  explicit Unlocked(size_t rows) {
    if (rows >= 1024) release_.emplace();
  }

 private:
  std::optional<nb::gil_scoped_release> release_;
};

template <class Container>
nb::bytes bytes_of(const Container& items) {
  return nb::bytes(static_cast<const void*>(items.data()), items.size() * sizeof(items[0]));
}

inline void require(bool holds, const char* message) {
  if (!holds) throw std::invalid_argument(message);
}

inline void require_shape(const Summary& summary, size_t sums, size_t histograms) {
  require(summary.sums.size() == sums && summary.histograms.size() >= histograms, "a summary of another kind");
}

}  // namespace streameval
