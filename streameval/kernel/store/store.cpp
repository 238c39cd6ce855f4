// The two ways in which a store gains rows: `add` and `merge`.
#include "store/store.h"

#include <algorithm>
#include <optional>

#include "store/feed.h"

namespace streameval {
namespace {

// From this many rows on, a plain accumulator's chunk goes straight to its summary. Fewer wait in the log for
// company, since a loop over a few rows waits out each cache miss.
constexpr size_t DIRECT_ROWS = 256;
// So does a chunk of this many values, if there is no histogram to miss the cache.
constexpr size_t DIRECT_VALUES = 8192;
// Room that a chunk needed only in case memory ran out is given back past this many rows.
constexpr size_t SPARE_ROWS = 1 << 17;

// Reads one key column as tokens. A text that codes pick is looked up once, and only if some row has it.
template <class Source>
class Tokens {
 public:
  Tokens(KeyColumn column, Source& vocabulary)
      : column_(column), vocabulary_(vocabulary), known_(column.numbers ? column.texts : 0, NOT_YET) {}

  int64_t of_row(size_t row) {
    if (!column_.offsets) return vocabulary_.token(column_.numbers[row]);
    if (!column_.numbers) return of_text(row);
    const size_t code = static_cast<size_t>(column_.numbers[row]);
    int64_t& token = known_.at(code);
    return token == NOT_YET ? token = of_text(code) : token;
  }

 private:
  static constexpr int64_t NOT_YET = std::numeric_limits<int64_t>::min();

  int64_t of_text(size_t i) {
    const size_t length = static_cast<size_t>(column_.offsets[i + 1] - column_.offsets[i]);
    return vocabulary_.token(std::string_view(column_.bytes + column_.offsets[i], length));
  }

  KeyColumn column_;
  Source& vocabulary_;
  std::vector<int64_t> known_;
};

}  // namespace

size_t rows_with(Fate fate, const uint8_t* fates, size_t n) {
  // So few rows can be counted in a byte, of which a vector holds many.
  constexpr size_t STRETCH = 240;
  size_t total = 0;
  for (size_t start = 0; start < n; start += STRETCH) {
    uint8_t count = 0;
    for (size_t i = start, end = std::min(start + STRETCH, n); i < end; ++i) count += fates[i] == fate;
    total += count;
  }
  return total;
}

Counts Places::counts() const {
  if (!fates) return {size};
  Counts counts;
  for (const Fate fate : {USED, SKIPPED, UNSCORED, BLANK, UNGRADED})
    counts += Counts::of(fate, rows_with(fate, fates, size));
  return counts;
}

// Takes back the cells that a change has numbered, unless they were admitted.
class Store::Rollback {
 public:
  explicit Rollback(Directory& directory) : directory_(directory) {}
  ~Rollback() { directory_.roll_back(); }

 private:
  Directory& directory_;
};

Store::Store(std::shared_ptr<const Recipe> recipe, bool is_keyed, bool is_timed, bool is_clustered, Budget budget)
    : directory(is_timed, is_clustered),
      recipe_(std::move(recipe)),
      is_keyed_(is_keyed),
      lanes_{Lane{Table(*recipe_, recipe_->loop), {}, {}}, Lane{Table(*recipe_, Loop::LABELS), {}, {}}},
      bucket_limits_(*recipe_) {
  if (has_one_cell()) {
    directory.key(nullptr);
    admit(Limits());
  }
  this->budget = budget;
}

Store Store::copy() {
  settle();
  Store twin(recipe_, is_keyed_, directory.is_timed(), directory.is_clustered(), budget);
  twin.directory = directory;
  twin.total = total;
  twin.expired = expired;
  twin.expired_cells = expired_cells;
  twin.newest = newest;
  twin.horizon = horizon;
  twin.cells_ = cells_;
  for (size_t lane = 0; lane < LANES; ++lane) twin.lanes_[lane].grouped = lanes_[lane].grouped;
  twin.raw_bytes_ = raw_bytes_;
  twin.summary_bytes_ = summary_bytes_;
  twin.bucket_limits_ = bucket_limits_;
  twin.is_coarsened_ = is_coarsened_;
  if (whole_) twin.whole_ = std::make_unique<Store>(whole_->copy());
  return twin;
}

std::vector<uint32_t> Store::live_cells() const {
  std::vector<uint32_t> live;
  for (uint32_t cell = 0; cell < cells_.size(); ++cell) {
    if (cells_[cell].counts.seen()) live.push_back(cell);
  }
  return live;
}

void Store::Lane::reserve(size_t more, bool with_weights) {
  cells.reserve(log.size() + more);
  log.reserve(more, with_weights);
}

bool Store::add(const Rows& rows, const Places& places, const Limits& limits) {
  Lane& lane = lane_of(rows.loop);
  lane.reserve(rows.size, rows.weights.data);
  if (whole_) whole_->lane_of(rows.loop).reserve(rows.size, rows.weights.data);
  uint32_t* const logged_cells = lane.cells.data() + lane.log.size();
  size_t fed = 0;
  if (has_one_cell()) {
    count(0, places.counts());
    fed = feed_at_once(rows);
    std::fill_n(logged_cells, rows.size - fed, 0);
  } else {
    // If every row is used, its cell can be written to the log's spare room at once.
    Buffer<uint32_t> all_cells(places.fates ? places.size : 0);
    uint32_t* const cells = places.fates ? all_cells.data() : logged_cells;
    const Rollback rollback(directory);
    find_cells(places, limits.horizon, cells);
    if (!admit(limits)) return false;
    for (size_t i = 0, used = 0; i < places.size; ++i) {
      if (i + AHEAD < places.size && cells[i + AHEAD] != NO_NUMBER) prefetch(&cells_[cells[i + AHEAD]]);
      const uint8_t fate = places.fates ? places.fates[i] : uint8_t{USED};
      count(cells[i], Counts::of(fate));
      if (fate == USED && used < rows.size) logged_cells[used++] = cells[i];
    }
    // It has room, and as a store of one cell it has no limit to refuse the rows for.
    if (whole_) whole_->add(rows, places, Limits());
  }
  lane.log.append(rows, fed, rows.size - fed);
  if (fed > SPARE_ROWS) {
    lane.log.shrink(lane.log.size());
    lane.cells.shrink(lane.log.size());
  }
  is_settled_ = false;
  compact_if_due();
  return true;
}

bool Store::add_pairs(const std::vector<Pairs::Entry>& pairs, const Counts& counts) {
  if (pairs.empty() || (summary(0) && summary(0)->weighted)) return false;
  is_settled_ = false;
  Summary& own = own_summary(0);
  own.pairs.reserve(pairs.size());
  for (const Pairs::Entry& pair : pairs) own.pairs.add(pair);
  if (own.has_probabilities()) own.void_probabilities();
  count(0, counts);
  return true;
}

// Returns how many of the rows went in. If memory runs out the others join the log, which has room for them.
size_t Store::feed_at_once(const Rows& rows) noexcept {
  const bool is_wide =
      rows.loop != Loop::LABELS && recipe_->histograms == 0 && rows.size * recipe_->width >= DIRECT_VALUES;
  size_t fed = 0;
  try {
    if (rows.size < DIRECT_ROWS && !is_wide) return 0;
    bucket_limits_ = fitting_limits();
    feed(*recipe_, own_summary(0), rows, fed, rows.size);
  } catch (const std::bad_alloc&) {
  }
  return fed;
}

void Store::find_cells(const Places& places, int64_t horizon, uint32_t* cells) {
  directory.set_key_columns(places.keys.size());
  Grouping grouping;
  Tokens<Grouping> clusters(places.clusters, grouping);
  std::vector<Tokens<Vocabulary>> columns;
  for (const KeyColumn& column : places.keys) columns.emplace_back(column, directory.vocabulary);
  std::vector<int64_t> tokens(std::min(BLOCK, places.size) * columns.size());
  for (size_t start = 0; start < places.size; start += BLOCK) {
    // The rows of this block that need a cell.
    size_t rows[BLOCK], n = 0;
    int64_t panes[BLOCK];
    for (size_t row = start; row < std::min(start + BLOCK, places.size); ++row) {
      cells[row] = NO_NUMBER;
      rows[n] = row;
      panes[n] = places.panes ? places.panes[row] : 0;
      n += panes[n] >= horizon && !(places.fates && places.fates[row] == MASKED);
    }
    for (size_t c = 0; c < columns.size(); ++c) {
      for (size_t i = 0; i < n; ++i) tokens[i * columns.size() + c] = columns[c].of_row(rows[i]);
    }
    int64_t groups[BLOCK];
    for (size_t i = 0; directory.is_clustered() && i < n; ++i) groups[i] = clusters.of_row(rows[i]);
    uint32_t found[BLOCK];
    directory.find_cells(n, panes, tokens.data(), groups, found);
    for (size_t i = 0; i < n; ++i) cells[rows[i]] = found[i];
  }
}

// The last step of a change that can fail.
bool Store::admit(const Limits& limits) {
  reserve_more(cells_, directory.size() - cells_.size());
  if (!directory.admit(limits.expiring, limits.max_keys)) return false;
  cells_.resize(directory.size());
  for (const uint32_t cell : limits.expiring) {
    const Counts& counts = cells_[cell].counts;
    expired += counts.seen();
    total = {total.used - counts.used, total.skipped - counts.skipped, total.unscored - counts.unscored,
             total.blank - counts.blank, total.ungraded - counts.ungraded};
    cells_[cell] = Cell();
  }
  expired_cells += limits.expiring.size();
  newest = limits.newest;
  horizon = limits.horizon;
  budget = limits.budget;
  if (!may_have_whole(limits)) whole_.reset();
  return true;
}

// A summary cannot give rows back, so there is no whole where they expire.
bool Store::may_have_whole(const Limits& limits) const {
  return !has_one_cell() && !limits.budget.is_for_each_pane && limits.horizon == NEVER;
}

void Store::count(uint32_t cell, const Counts& counts) noexcept {
  if (cell == NO_NUMBER) {
    expired += counts.seen();
  } else {
    cells_[cell].counts += counts;
    total += counts;
  }
}

bool Store::merge(const std::vector<Part>& parts, const Limits& limits) {
  // Once another store's coarse cells are in, it is too late to form the whole from the cells.
  const auto brings_whole = [](const Part& part) { return part.whole() != nullptr; };
  std::unique_ptr<Store> new_whole;
  if (!whole_ && may_have_whole(limits) && std::any_of(parts.begin(), parts.end(), brings_whole)) {
    settle();
    if (!whole_) new_whole = merged_cells();
  }
  Store* const whole = new_whole ? new_whole.get() : whole_.get();

  const Rollback rollback(directory);
  const Plan own = plan(parts, limits.horizon), of_whole = whole ? whole->plan(parts, NEVER) : Plan();
  if (!admit(limits)) return false;
  if (new_whole) whole_ = std::move(new_whole);
  if (whole_) whole_->carry_out(of_whole);
  carry_out(own);
  return true;
}

Store* Store::Part::whole() const {
  if (!store->whole()) return nullptr;
  uint64_t used = 0;
  for (const uint32_t cell : cells) used += store->counts(cell).used;
  return used == store->total.used ? store->whole() : nullptr;
}

Store::Transfer Store::Transfer::at_best_resolution() const {
  Store* const whole = part.whole();
  if (!whole) return *this;
  std::optional<uint32_t> only_target;
  for (const uint32_t cell : part.cells) {
    if (!part.store->counts(cell).used) continue;
    if (only_target && targets[cell] != only_target) return *this;
    only_target = targets[cell];
  }
  return {{whole, whole->live_cells()}, {only_target.value_or(NO_NUMBER)}};
}

Store::Plan Store::plan(const std::vector<Part>& parts, int64_t horizon) {
  Plan plan;
  std::array<size_t, LANES> rows{};
  std::array<bool, LANES> has_weights{};
  size_t merges = 0;
  for (const Part& given : parts) {
    plan.as_given.push_back({given, find_cells(given, horizon)});
    const auto& [part, target] = plan.at_best_resolution.emplace_back(plan.as_given.back().at_best_resolution());
    Store& other = *part.store;
    merges += other.pending_merges_.size();
    for (const uint32_t cell : part.cells) {
      if (other.cells_[cell].summary) {
        other.cells_[cell].summary->seal();
        ++merges;
      }
    }
    for (size_t at = 0; at < LANES; ++at) {
      const Lane& lane = other.lanes_[at];
      for (size_t row = 0; row < lane.log.size(); ++row) {
        rows[at] += lane.cells[row] != NO_NUMBER && target[lane.cells[row]] != NO_NUMBER;
      }
      has_weights[at] |= lane.log.has_weights();
      if (!lane.grouped) continue;
      for (const uint32_t cell : part.cells) rows[at] += lane.grouped->end_of(cell) - lane.grouped->start_of(cell);
      has_weights[at] |= lane.grouped->table.has_weights();
    }
  }
  for (size_t at = 0; at < LANES; ++at) lanes_[at].reserve(rows[at], has_weights[at]);
  reserve_more(pending_merges_, merges);
  return plan;
}

void Store::carry_out(const Plan& plan) noexcept {
  for (const auto& [part, targets] : plan.as_given) {
    for (const uint32_t cell : part.cells) count(targets[cell], part.store->counts(cell));
  }
  for (const Transfer& transfer : plan.at_best_resolution) append(transfer);
  is_settled_ = false;
  compact_if_due();
}

std::vector<uint32_t> Store::find_cells(const Part& part, int64_t horizon) {
  const Directory& theirs = part.store->directory;
  const std::vector<size_t>& kept = part.key_columns;
  std::vector<uint32_t> targets(theirs.size(), NO_NUMBER);
  if (is_keyed_ && !part.cells.empty()) directory.set_key_columns(kept.empty() ? theirs.key_columns() : kept.size());
  std::vector<int64_t> tokens(directory.key_columns());
  for (size_t i = 0; i < part.cells.size(); ++i) {
    const uint32_t cell = part.cells[i];
    const int64_t pane = part.panes.empty() ? theirs.pane_of(cell) : part.panes[i];
    if (pane < horizon) continue;
    const int64_t* their_tokens = theirs.tokens_of(theirs.key_of(cell));
    for (size_t c = 0; c < tokens.size(); ++c)
      tokens[c] = directory.vocabulary.token(theirs.vocabulary, their_tokens[kept.empty() ? c : kept[c]]);
    targets[cell] = directory.cell(pane, directory.key(tokens.data()), theirs.group_of(cell));
  }
  return targets;
}

void Store::append(const Transfer& transfer) noexcept {
  const Part& part = transfer.part;
  const std::vector<uint32_t>& targets = transfer.targets;
  const Store& other = *part.store;
  const auto queue = [&](uint32_t cell, const std::shared_ptr<Summary>& summary) {
    if (!summary || targets[cell] == NO_NUMBER) return;
    pending_merges_.push_back({targets[cell], summary});
    pending_bytes_ += summary->bytes();
  };
  for (const uint32_t cell : part.cells) queue(cell, other.cells_[cell].summary);
  for (const PendingMerge& pending : other.pending_merges_) queue(pending.cell, pending.summary);

  for (size_t at = 0; at < LANES; ++at) {
    Lane& lane = lanes_[at];
    const Lane& theirs = other.lanes_[at];
    const auto log = [&](uint32_t cell, const Table& table, size_t start, size_t n) {
      if (cell == NO_NUMBER || targets[cell] == NO_NUMBER) return;
      std::fill_n(lane.cells.data() + lane.log.size(), n, targets[cell]);
      lane.log.append(table.rows(), start, n);
    };
    if (const Grouped* grouped = theirs.grouped.get()) {
      for (const uint32_t cell : part.cells) {
        log(cell, grouped->table, grouped->start_of(cell), grouped->end_of(cell) - grouped->start_of(cell));
      }
    }
    for (size_t row = 0; row < theirs.log.size(); ++row) log(theirs.cells[row], theirs.log, row, 1);
  }
}

void Store::restore(uint32_t cell, Counts counts, Summary summary) {
  admit(present_limits());
  count(cell, counts);
  summary.seal();
  summary_bytes_ += summary.bytes();
  is_coarsened_ |= summary.lowered_limit() > 0;
  if (counts.used) cells_[cell].summary = std::make_shared<Summary>(std::move(summary));
}

Store& Store::restore_whole() {
  whole_ = std::make_unique<Store>(recipe_, false, false, false);
  return *whole_;
}

}  // namespace streameval
