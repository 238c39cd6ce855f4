// Forms the summary of any run of a settled store's cells, one after another, in memory that is used again.
#pragma once

#include <deque>
#include <functional>

#include "store/store.h"

namespace streameval {

// Run i is the cells members[firsts[i]] up to members[lasts[i]]. Runs may overlap, as sliding windows do.
struct Runs {
  const int64_t* members;
  const int64_t* firsts;
  const int64_t* lasts;
  size_t size;
};

class Reader {
 public:
  // Gets each run's counts and its summary, whose histograms are settled. The summary lasts only for the call.
  using Visit = std::function<void(const Counts&, const Summary&)>;

  // Unless it `counts`, it need not look at the cells of a store whose rows are all raw.
  explicit Reader(const Store& store, Parts parts = {}, bool counts = true);
  void read(const Runs& runs, const Visit& visit);

 private:
  // The merge of the members from `first` up to `last`.
  struct Merged {
    Summary summary;
    Counts counts;
    int64_t first;
    int64_t last;
  };

  void read(size_t from, size_t to, const Merged* shared, size_t depth);
  void look_ahead(size_t run) const;
  const Merged& extend(const Merged* shared, int64_t first, int64_t last, size_t depth);
  void add_raw_rows(Summary& summary, size_t lane, const int64_t (&spans)[2][2]);
  bool has_raw_rows(size_t cell) const;

  const Store& store_;
  Parts parts_;
  bool reads_cells_;
  bool reads_lane_[LANES];
  Runs runs_{};
  const Visit* visit_ = nullptr;
  // One for each depth of the recursion.
  std::deque<Merged> merges_;
  std::vector<Table> gathered_;
};

}  // namespace streameval
