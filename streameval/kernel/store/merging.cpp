// How a store gains the cells of others, be they a chunk's or another accumulator's.
#include <algorithm>
#include <optional>

#include "store/store.h"

namespace streameval {

bool Store::merge(const std::vector<Part>& parts, const Limits& limits) {
  // Once another store's coarse cells are in, it is too late to form the whole from the cells.
  const auto brings_whole = [](const Part& part) { return part.whole() != nullptr; };
  std::unique_ptr<Store> new_whole;
  if (!whole_ && may_have_whole(limits) && std::any_of(parts.begin(), parts.end(), brings_whole)) {
    new_whole = merged_cells();
  }
  Store* const whole = new_whole ? new_whole.get() : whole_.get();
  const bool has_skips = std::any_of(parts.begin(), parts.end(), [](auto& part) { return part.store->total.skipped; });

  const Directory::Rollback rollback(directory);
  Plan own = plan(parts, limits.horizon), of_whole = whole ? whole->plan(parts, NEVER) : Plan();
  if (whole) whole->counts_.reserve(1, has_skips);
  if (!admit(limits, has_skips)) return false;
  if (new_whole) whole_ = std::move(new_whole);
  if (whole_) whole_->carry_out(std::move(of_whole));
  carry_out(std::move(own));
  start_compaction_if_due();
  return true;
}

const Store* Store::Part::whole() const {
  if (!store->whole()) return nullptr;
  uint64_t used = 0;
  for (const uint32_t cell : cells) used += store->counts(cell).used;
  return used == store->total.used ? store->whole() : nullptr;
}

Store::Plan Store::plan(const std::vector<Part>& parts, int64_t horizon) {
  // Rows keep the order in which they came.
  close_logs();
  reserve_more(backlog_, 1);
  auto segment = std::make_shared<Segment>();
  std::vector<Transfer> transfers;
  for (const Part& part : parts) {
    add_contents(*segment, transfers.emplace_back(Transfer{&part, find_cells(part, horizon)}));
  }
  return {std::move(transfers), std::move(segment)};
}

std::vector<uint32_t> Store::find_cells(const Part& part, int64_t horizon) {
  std::vector<uint32_t> targets(part.cells.size(), 0);
  if (has_one_cell() || targets.empty()) return targets;
  const Directory& theirs = part.store->directory;
  const std::vector<size_t>& kept = part.key_columns;
  if (is_keyed_) directory.set_key_columns(kept.empty() ? theirs.key_columns() : kept.size());
  const size_t columns = directory.key_columns();
  std::vector<int64_t> tokens(std::min(BLOCK, targets.size()) * columns);
  for (size_t start = 0; start < targets.size(); start += BLOCK) {
    // The cells of this block that are not too old.
    size_t places[BLOCK], n = 0;
    int64_t panes[BLOCK], groups[BLOCK];
    for (size_t i = start; i < std::min(start + BLOCK, targets.size()); ++i) {
      const uint32_t cell = part.cells[i];
      targets[i] = NO_NUMBER;
      panes[n] = part.panes.empty() ? theirs.pane_of(cell) : part.panes[i];
      if (panes[n] < horizon) continue;
      const int64_t* const their_tokens = theirs.tokens_of(theirs.key_of(cell));
      for (size_t c = 0; c < columns; ++c) tokens[n * columns + c] = their_tokens[kept.empty() ? c : kept[c]];
      groups[n] = theirs.group_of(cell);
      places[n++] = i;
    }
    for (size_t c = 0; c < columns; ++c) directory.vocabulary.translate(theirs.vocabulary, &tokens[c], n, columns);
    uint32_t found[BLOCK];
    directory.find_cells(n, panes, tokens.data(), groups, found);
    for (size_t i = 0; i < n; ++i) targets[places[i]] = found[i];
  }
  return targets;
}

// Adds the summaries and raw rows of the transfer's cells.
void Store::add_contents(Segment& segment, const Transfer& transfer) const {
  const Part& part = *transfer.part;
  const Store& other = *part.store;
  // If all the used rows go to one cell, that cell can take the part's whole, which is finer than its cells.
  if (const Store* const whole = part.whole()) {
    std::optional<uint32_t> target;
    bool is_only_target = true;
    for (size_t i = 0; i < part.cells.size(); ++i) {
      if (!other.counts(part.cells[i]).used) continue;
      is_only_target &= transfer.targets[i] == target.value_or(transfer.targets[i]);
      target = transfer.targets[i];
    }
    const Part all{whole, {0}};
    if (is_only_target) return add_contents(segment, {&all, {target.value_or(NO_NUMBER)}});
  }

  for (size_t i = 0; other.has_summaries() && i < part.cells.size(); ++i) {
    const auto& summary = other.shard_of(part.cells[i]).summary(other.slot_of(part.cells[i]));
    if (summary && transfer.targets[i] != NO_NUMBER) segment.add_summary(transfer.targets[i], summary);
  }
  for (size_t lane = 0; lane < LANES; ++lane) {
    if (!other.has_raw_rows(lane, false)) continue;
    if (!has_one_cell()) segment.expect_runs(part.cells.size());
    // By shard: the segment's number for its table, once that is needed.
    std::array<std::optional<size_t>, SHARDS> tables;
    for (size_t i = 0; i < part.cells.size(); ++i) {
      const RawRows raw = other.raw(part.cells[i], lane);
      if (raw.size() == 0 || transfer.targets[i] == NO_NUMBER) continue;
      std::optional<size_t>& table = tables[other.home(part.cells[i]).shard];
      if (!table) table = segment.add_table({other.shard_of(part.cells[i]).raw(lane), raw.table});
      segment.add_rows(transfer.targets[i], *table, raw.start, raw.end);
    }
  }
}

void Store::carry_out(Plan plan) noexcept {
  for (const auto& [part, targets] : plan.transfers) {
    for (size_t i = 0; i < targets.size(); ++i) count(targets[i], part->store->counts(part->cells[i]));
  }
  append(std::move(plan.segment));
}

}  // namespace streameval
