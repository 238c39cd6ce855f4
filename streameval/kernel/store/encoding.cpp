#include "store/encoding.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <tuple>

#include "bits.h"
#include "store/reader.h"

namespace streameval {
namespace {

constexpr int LOWEST_PLACE = -ExactSum::SCALE / 32;

// Maps the ids of classes to their places in sorted order.
class ClassPlaces {
 public:
  explicit ClassPlaces(const std::vector<int64_t>& class_ids) {
    for (const int64_t& id : class_ids) ids_.number(&id);
  }
  uint32_t operator()(int64_t id) const { return ids_.find(&id); }

 private:
  Numbering<Tuples> ids_{Tuples(1)};
};

class Writer {
 public:
  Writer(const Recipe& recipe, const std::vector<int64_t>& class_ids, Ties ties)
      : recipe_(recipe), place_of_(class_ids), ties_(ties) {}

  bool is_in(int64_t pane) const { return !out_.panes.empty() && out_.panes.back() == pane; }

  void start_block(int64_t pane) {
    out_.panes.push_back(pane);
    out_.offsets.push_back(out_.offsets.back());
  }

  Blocks take() { return std::move(out_); }

  void text(std::string_view text) {
    varint(text.size());
    cell_ += text;
  }

  void varint(uint64_t value) { append_varint(cell_, value); }

  // Completes a cell, after its key and group.
  void finish_cell(const Counts& counts, const Summary& own) {
    const size_t start = cell_.size();
    summary(counts, own);
    std::string length;
    append_varint(length, cell_.size() - start);
    cell_.insert(start, length);
    const size_t end = out_.size();
    out_.bytes.reserve(end + cell_.size());
    out_.offsets.back() += static_cast<int64_t>(cell_.copy(&out_.bytes[end], cell_.size()));
    cell_.clear();
  }

 private:
  void summary(const Counts& counts, const Summary& summary) {
    varint(counts.used);
    varint(counts.skipped);
    if (counts.skipped) {
      for (const uint64_t reason : {counts.unscored, counts.blank, counts.ungraded}) varint(reason);
    }
    if (!counts.used) return;
    byte((summary.weighted ? WEIGHTED : 0) | (summary.max_error != 0 ? HAS_MAX_ERROR : 0) |
         (summary.non_binary ? NON_BINARY : 0));
    if (summary.max_error != 0) number(summary.max_error);
    sums_.clear();
    for (size_t which = 0; which < recipe_.sums; ++which) summary.append_sum(which, sums_);
    for (size_t which = 0; which < recipe_.sums; ++which) sum(sums_[which]);
    for (const Histogram& histogram : summary.histograms) layer(histogram);
    if (recipe_.loop == Loop::PROBABILITIES) classes(summary);
  }

  void layer(const Histogram& histogram) {
    byte(histogram.level());
    varint(histogram.buckets().size());
    for (const Bucket& each : histogram.buckets()) bucket(each);
    if (histogram.level() == 0) return;
    const std::vector<Tie> ties = histogram.ties(ties_);
    varint(ties.size());
    for (const Tie& tie : ties) bucket(tie.as_bucket());
  }

  static void append_varint(std::string& to, uint64_t value) {
    for (; value >= 128; value >>= 7) to.push_back(static_cast<char>(value | 128));
    to.push_back(static_cast<char>(value));
  }

  void byte(uint64_t value) { cell_.push_back(static_cast<char>(value)); }

  void number(double value) {
    char bytes[8];
    for (int i = 0; i < 8; ++i) bytes[i] = static_cast<char>(cast<uint64_t>(value) >> 8 * i);
    cell_.append(bytes, 8);
  }

  // A whole total is twice its value. Any other is a 1 and then its float.
  void total(double value) {
    varint(is_whole(value) ? 2 * static_cast<uint64_t>(value) : 1);
    if (!is_whole(value)) number(value);
  }

  void sum(Exact value) {
    if (value.size == 0) return varint(value.undefined);
    const auto byte_at = [&](int i) { return value.digits[i / 4] >> 8 * (i % 4) & 0xFF; };
    int first = 0, end = 4 * value.size;
    while (byte_at(first) == 0) ++first;
    while (byte_at(end - 1) == 0) --end;
    varint(2 * (end - first) + value.negative);
    varint(4 * (value.place - LOWEST_PLACE) + first);
    for (int i = first; i < end; ++i) byte(byte_at(i));
  }

  void bucket(const BucketRow& bucket) {
    const bool are_whole = is_whole(bucket.totals[0]) && is_whole(bucket.totals[1]);
    const auto code = [&](double total) -> uint8_t {
      return total == 0 || (are_whole && total < LONG_TOTAL) ? static_cast<uint8_t>(total) : LONG_TOTAL;
    };
    const bool has_high = bucket.high != bucket.low;
    byte(code(bucket.totals[0]) | code(bucket.totals[1]) << 3 | (has_high ? HAS_HIGH : 0) |
         (are_whole ? 0 : FLOAT_TOTALS));
    number(bucket.low);
    if (has_high) number(bucket.high);
    for (const double total : bucket.totals) {
      if (code(total) == LONG_TOTAL) are_whole ? varint(static_cast<uint64_t>(total)) : number(total);
    }
  }

  void classes(const Summary& summary) {
    std::vector<std::tuple<uint32_t, uint32_t, double>> pairs;
    for (size_t i = 0; i < summary.pairs.size(); ++i) {
      const Pairs::Entry pair = summary.pairs[i];
      pairs.emplace_back(place_of_(pair.actual), place_of_(pair.predicted), pair.weight);
    }
    std::sort(pairs.begin(), pairs.end());
    varint(pairs.size());
    for (const auto& [actual, predicted, weight] : pairs) {
      varint(actual);
      varint(predicted);
      total(weight);
    }
    varint(summary.ranks.size());
    for (const double weight : summary.ranks) total(weight);
  }

  const Recipe& recipe_;
  ClassPlaces place_of_;
  Exacts sums_;
  Ties ties_;
  std::string cell_;
  Blocks out_;
};

// Calls visit(cell, counts, summary) for each of n cells.
template <class Visit>
void each_summary(const Store& store, const uint32_t* cells, size_t n, Visit visit) {
  const std::vector<int64_t> members(cells, cells + n);
  std::vector<int64_t> places(n + 1);
  std::iota(places.begin(), places.end(), 0);
  size_t next = 0;
  Reader(store).read({members.data(), places.data(), places.data() + 1, n},
                     [&](const Counts& counts, const Summary& summary) { visit(cells[next++], counts, summary); });
}

void write_cells(Writer& writer, const Store& store, const uint32_t* cells, size_t n) {
  const Directory& directory = store.directory;
  each_summary(store, cells, n, [&](uint32_t cell, const Counts& counts, const Summary& summary) {
    if (!writer.is_in(directory.pane_of(cell))) writer.start_block(directory.pane_of(cell));
    Vocabulary::Spelling room;
    const int64_t* tokens = directory.tokens_of(directory.key_of(cell));
    for (size_t c = 0; c < directory.key_columns(); ++c) writer.text(directory.vocabulary.text(tokens[c], room));
    if (directory.is_clustered()) writer.varint(directory.group_of(cell));
    writer.finish_cell(counts, summary);
  });
}

// By pane, key and group.
std::vector<uint32_t> cells_in_order(const Store& store) {
  const Directory& directory = store.directory;
  std::vector<uint32_t> ranks(directory.key_count());
  uint32_t rank = 0;
  for (const uint32_t key : directory.keys_in_order()) ranks[key] = rank++;
  const auto address = [&](uint32_t cell) {
    return std::tuple(directory.pane_of(cell), ranks[directory.key_of(cell)], directory.group_of(cell));
  };
  std::vector<uint32_t> cells = store.live_cells();
  std::sort(cells.begin(), cells.end(), [&](uint32_t a, uint32_t b) { return address(a) < address(b); });
  return cells;
}

// A pane that goes on from one part into the next makes one block. Each part is freed once it is copied.
Blocks joined(std::vector<Blocks> parts) {
  Blocks all = std::move(parts.front());
  size_t size = all.size();
  for (size_t i = 1; i < parts.size(); ++i) size += parts[i].size();
  all.bytes.reserve(size);
  for (size_t i = 1; i < parts.size(); ++i) {
    const Blocks part = std::move(parts[i]);
    const int64_t start = all.offsets.back();
    std::copy_n(part.bytes.data(), part.size(), all.bytes.data() + start);
    for (size_t block = 0; block < part.panes.size(); ++block) {
      if (all.panes.empty() || all.panes.back() != part.panes[block]) {
        all.panes.push_back(part.panes[block]);
        all.offsets.emplace_back();
      }
      all.offsets.back() = start + part.offsets[block + 1];
    }
  }
  return all;
}

}  // namespace

Blocks encode(const Store& settled, const std::vector<int64_t>& class_ids, bool is_complete, size_t threads) {
  // Cells differ in size, so each thread takes several stretches of them.
  constexpr size_t STRETCHES_PER_THREAD = 8;
  const std::vector<uint32_t> cells = cells_in_order(settled);
  threads = threads_for(settled.bytes(), threads);
  const size_t stretches = threads == 1 ? 1 : std::clamp<size_t>(cells.size(), 1, threads * STRETCHES_PER_THREAD);
  std::vector<Blocks> parts(stretches);
  const auto new_writer = [&] { return Writer(settled.recipe(), class_ids, is_complete ? Ties::NOTABLE : Ties::NONE); };
  Tasks tasks;
  for (size_t i = 0; i < stretches; ++i) {
    tasks.add([&, i] {
      const size_t first = cells.size() * i / stretches, last = cells.size() * (i + 1) / stretches;
      Writer writer = new_writer();
      write_cells(writer, settled, cells.data() + first, last - first);
      parts[i] = writer.take();
    });
  }
  tasks.finish(threads);
  tasks.rethrow();
  if (const Store* whole = settled.whole(); whole && is_complete) {
    const std::vector<uint32_t> only = whole->live_cells();
    Writer writer = new_writer();
    write_cells(writer, *whole, only.data(), only.size());
    Blocks& block = parts.emplace_back(writer.take());
    std::fill(block.panes.begin(), block.panes.end(), WHOLE);
  }
  return joined(std::move(parts));
}

}  // namespace streameval
