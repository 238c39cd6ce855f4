// Ranges of scores whose rows get histograms of their own. A score's depth is the number of ranges that hold it, and
// there is one histogram for each depth.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <vector>

namespace streameval {

class Focus {
 public:
  static constexpr size_t MAX_LAYERS = 5;
  // Both ends are inside it.
  using Range = std::array<double, 2>;

  explicit Focus(const std::vector<Range>& ranges = {}) {
    constexpr double ENDLESS = std::numeric_limits<double>::infinity();
    std::map<double, int> changes{{-ENDLESS, 0}};
    for (const auto& [low, high] : ranges) {
      ++changes[low];
      if (high < ENDLESS) --changes[std::nextafter(high, ENDLESS)];
    }
    int depth = 0;
    for (const auto& [start, change] : changes) {
      starts_.push_back(start);
      depths_.push_back(static_cast<uint32_t>(depth += change));
    }
    layers_ = *std::max_element(depths_.begin(), depths_.end()) + size_t{1};
  }

  // The number of depths, which is 1 without any range.
  size_t layers() const { return layers_; }

  void find_depths(const double* scores, size_t n, uint32_t* depths) const {
    // One range needs no search.
    if (starts_.size() == 3 && depths_[0] == 0 && depths_[2] == 0) {
      const double first = starts_[1], end = starts_[2];
      for (size_t i = 0; i < n; ++i) depths[i] = (first <= scores[i]) & (scores[i] < end);
      return;
    }
    // All the binary searches take each step together, so that none waits for its own load.
    uint32_t* const places = depths;
    std::fill_n(places, n, 0);
    for (size_t span = starts_.size(); span > 1; span -= span / 2) {
      const uint32_t half = static_cast<uint32_t>(span / 2);
      for (size_t i = 0; i < n; ++i) places[i] += half * (starts_[places[i] + half] <= scores[i]);
    }
    for (size_t i = 0; i < n; ++i) depths[i] = depths_[places[i]];
  }

  size_t depth_of(double score) const {
    uint32_t depth;
    find_depths(&score, 1, &depth);
    return depth;
  }

 private:
  // The scores from each start up to the next have one depth.
  std::vector<double> starts_;
  std::vector<uint32_t> depths_;
  size_t layers_;
};

}  // namespace streameval
