// Numbers a store's cells. A cell is one key in one pane of time, and a key has a text for each key column.
// Where rows come in clusters, each group of clusters has a cell of its own there.
#pragma once

#include <cstdint>
#include <vector>

#include "loops.h"
#include "sorting.h"
#include "store/cluster_groups.h"
#include "store/numbering.h"
#include "store/vocabulary.h"

namespace streameval {

class Directory {
 public:
  // Takes back the cells that a change has numbered, unless they were admitted.
  class Rollback {
   public:
    explicit Rollback(Directory& directory) : directory_(directory) {}
    ~Rollback() { directory_.roll_back(); }

   private:
    Directory& directory_;
  };

  // Without time every cell is in pane 0, and without clusters in group 0. With neither, it has its key's number.
  Directory(bool is_timed, bool is_clustered) : is_timed_(is_timed), is_clustered_(is_clustered), cells_(Tuples(2)) {}

  bool is_timed() const { return is_timed_; }
  bool is_clustered() const { return is_clustered_; }
  bool numbers_cells() const { return is_timed_ || is_clustered_; }
  size_t size() const { return numbers_cells() ? cells_.size() : keys_.size(); }
  size_t key_columns() const { return keys_.items().width(); }
  // The number of columns may change only while there is no key.
  void set_key_columns(size_t count);

  // Both number what is new. A new cell is provisional until `admit` or `roll_back`.
  uint32_t key(const int64_t* tokens) { return keys_.number(tokens); }
  uint32_t cell(int64_t pane, uint32_t key, int64_t group) {
    const int64_t address[] = {is_timed_ ? pane : 0, packed(key, is_clustered_ ? group : 0)};
    return numbers_cells() ? cells_.number(address) : key;
  }

  // Both steps for up to BLOCK rows. Row i's tokens start at tokens[i * key_columns()].
  void find_cells(size_t n, const int64_t* panes, const int64_t* tokens, const int64_t* groups, uint32_t* cells);

  // A chunk's directory is read and never searched, so it only lists its cells. Each gets a key of its own.
  void reserve_listed(size_t cells);
  void list(int64_t pane, const int64_t* tokens, int64_t group) {
    const int64_t address[] = {pane, packed(keys_.list(tokens), group)};
    if (numbers_cells()) cells_.list(address);
  }

  int64_t pane_of(size_t cell) const { return is_timed_ ? cells_[cell][0] : 0; }
  uint32_t key_of(size_t cell) const {
    return static_cast<uint32_t>(numbers_cells() ? cells_[cell][1] / GROUPS : cell);
  }
  int64_t group_of(size_t cell) const { return is_clustered_ ? cells_[cell][1] % GROUPS : 0; }
  const int64_t* tokens_of(size_t key) const { return keys_[key]; }
  size_t key_count() const { return keys_.size(); }

  // Keeps the provisional cells and retires the `expiring` ones, unless more than `max_keys` keys would then be in use.
  // It either succeeds or changes nothing.
  bool admit(const std::vector<uint32_t>& expiring, size_t max_keys);
  // Forgets the cells, keys and texts that are provisional.
  void roll_back() noexcept;

  // The keys that some cell uses, in the order of their texts.
  std::vector<uint32_t> keys_in_order() const;

  Vocabulary vocabulary;

 private:
  static int64_t packed(uint32_t key, int64_t group) { return key * GROUPS + group; }
  void count_use(size_t cell, int change) noexcept;
  void break_ties(Keyed* sorted, Keyed* spare, size_t n, size_t start) const;

  bool is_timed_;
  bool is_clustered_;
  Numbering<Tuples> keys_;
  Numbering<Tuples> cells_;
  // For each key that was admitted, how many cells that have not expired use it.
  std::vector<uint32_t> uses_;
  size_t keys_in_use_ = 0;
  size_t admitted_texts_ = 0;
  size_t admitted_keys_ = 0;
  size_t admitted_cells_ = 0;
};

}  // namespace streameval
