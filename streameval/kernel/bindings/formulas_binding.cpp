// The Python face of the arithmetic on columns: exact numbers, histograms, and terms for each row.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "bindings/binding.h"
#include "buffer.h"
#include "formulas/auc.h"
#include "loops.h"
#include "store/cluster_groups.h"
#include "sums/exacts.h"

namespace streameval {
namespace {

// A column of one number stands for that number in every row.
template <class Visit>
void each_pair(const Exacts& a, const Exacts& b, size_t n, Visit visit) {
  const Unlocked unlocked(n);
  for (size_t i = 0; i < n; ++i) visit(i, a[a.size() == 1 ? 0 : i], b[b.size() == 1 ? 0 : i]);
}

size_t common_length(const Exacts& a, const Exacts& b) {
  require(a.size() == b.size() || a.size() == 1 || b.size() == 1, "the columns differ in length");
  return a.size() == 1 ? b.size() : a.size();
}

template <void (Exacts::*APPEND)(Exact, Exact)>
Exacts combined(const Exacts& a, const Exacts& b) {
  const size_t n = common_length(a, b);
  Exacts result;
  result.reserve(n, 8 * n);
  each_pair(a, b, n, [&](size_t, Exact x, Exact y) { (result.*APPEND)(x, y); });
  return result;
}

template <double (*ROUND)(Exact, Exact)>
nb::object rounded(const Exacts& a, const Exacts& b) {
  std::vector<double> values(common_length(a, b));
  each_pair(a, b, values.size(), [&](size_t i, Exact x, Exact y) { values[i] = ROUND(x, y); });
  return to_numpy(std::move(values));
}

void bind_exacts(nb::module_& module) {
  nb::class_<Exacts>(module, "Exacts")
      .def("__init__",
           [](Exacts* self, Vector<double> values) {
             Exacts column;
             for (size_t i = 0; i < values.size(); ++i) column.append(values(i));
             new (self) Exacts(std::move(column));
           })
      .def("plus", combined<&Exacts::append_sum>)
      .def("minus", combined<&Exacts::append_difference>)
      .def("times", combined<&Exacts::append_product>)
      .def("over", rounded<quotient>)
      .def("root_over", rounded<root_of_quotient>)
      .def("signs", [](const Exacts& self) {
        std::vector<double> signs(self.size());
        for (size_t i = 0; i < self.size(); ++i)
          signs[i] = self[i].undefined ? NAN : static_cast<double>(self[i].sign());
        return to_numpy(std::move(signs));
      });
}

// Histogram i has the rows of a table of buckets from offsets[i] up to offsets[i + 1].
class Histograms {
 public:
  Histograms(Matrix<const double> table, Vector<int64_t> offsets)
      : offsets_(offsets.data()), size_(offsets.size() - 1) {
    require(table.shape(1) == 4 && reinterpret_cast<uintptr_t>(table.data()) % alignof(BucketRow) == 0, "not buckets");
    require_offsets(offsets, table.shape(0));
    buckets_ = reinterpret_cast<const BucketRow*>(table.data());
  }

  static void require_offsets(Vector<int64_t> offsets, size_t rows) {
    const int64_t *first = offsets.data(), *end = first + offsets.size();
    const bool fit = first != end && *first == 0 && static_cast<size_t>(end[-1]) == rows && std::is_sorted(first, end);
    require(fit, "the offsets do not fit");
  }

  // Another table, which has a run for each of these.
  Histograms beside(Matrix<const double> table, Vector<int64_t> offsets) const {
    require(offsets.size() == size_ + 1, "the tables are of different histograms");
    return {table, offsets};
  }

  size_t size() const { return size_; }
  size_t buckets() const { return static_cast<size_t>(offsets_[size_]); }
  Run operator[](size_t i) const {
    return {buckets_ + offsets_[i], static_cast<size_t>(offsets_[i + 1] - offsets_[i])};
  }

  // Calls visit(histogram, place of its first bucket, buckets, n) without the GIL.
  template <class Visit>
  void each(Visit visit) const {
    const Unlocked unlocked(buckets());
    for (size_t i = 0; i < size_; ++i) visit(i, static_cast<size_t>(offsets_[i]), (*this)[i].first, (*this)[i].size);
  }

 private:
  const BucketRow* buckets_;
  const int64_t* offsets_;
  size_t size_;
};

// A row for each record, which is a struct of doubles.
template <class Record>
nb::object to_matrix(Buffer<Record> records, size_t n) {
  return to_numpy<double>(std::move(records), {n, sizeof(Record) / sizeof(double)});
}

nb::object rank_each(Matrix<const double> table, Vector<int64_t> offsets, Matrix<const double> tie_table,
                     Vector<int64_t> tie_offsets, std::optional<std::tuple<double, double, double, double>> weights) {
  const Histograms histograms(table, offsets), ties = histograms.beside(tie_table, tie_offsets);
  std::optional<Tier> tier;
  if (weights) tier = std::apply([](auto... weight) { return Tier{weight...}; }, *weights);
  Buffer<Ranks> ranks(histograms.size());
  histograms.each(
      [&](size_t i, size_t, const BucketRow* buckets, size_t n) { ranks[i] = rank(buckets, n, ties[i], tier); });
  return to_matrix(std::move(ranks), histograms.size());
}

nb::object weigh_each(Matrix<const double> table, Vector<int64_t> offsets) {
  const Histograms histograms(table, offsets);
  Buffer<Masses> masses(histograms.size());
  histograms.each([&](size_t i, size_t, const BucketRow* buckets, size_t n) { masses[i] = weigh(buckets, n); });
  return to_matrix(std::move(masses), histograms.size());
}

nb::object edges_of_each(Matrix<const double> table, Vector<int64_t> offsets) {
  const Histograms histograms(table, offsets);
  const size_t count = histograms.buckets() + histograms.size();
  Buffer<Edge> edges(count);
  histograms.each(
      [&](size_t i, size_t first, const BucketRow* buckets, size_t n) { count_edges(buckets, n, &edges[first + i]); });
  return to_matrix(std::move(edges), count);
}

nb::tuple pool_each(Matrix<const double> table, Vector<int64_t> offsets) {
  const Histograms histograms(table, offsets);
  Buffer<BucketRow> pooled(histograms.buckets());
  std::vector<int64_t> ends(histograms.size() + 1);
  histograms.each([&](size_t i, size_t, const BucketRow* buckets, size_t n) {
    ends[i + 1] = ends[i] + static_cast<int64_t>(pool_violators(buckets, n, pooled.data() + ends[i]));
  });
  const size_t count = static_cast<size_t>(ends.back());
  return nb::make_tuple(to_matrix(std::move(pooled), count), to_numpy(std::move(ends)));
}

nb::object calibration_errors(Matrix<const double> table, Vector<int64_t> offsets, Matrix<const double> crowd_table,
                              Vector<int64_t> crowd_offsets, Vector<double> inner_edges, bool logits, double shift) {
  const Histograms histograms(table, offsets), crowds = histograms.beside(crowd_table, crowd_offsets);
  const Bins bins{inner_edges.data(), inner_edges.size(), logits, shift};
  Buffer<CalibrationError> errors(histograms.size());
  histograms.each([&](size_t i, size_t, const BucketRow* buckets, size_t n) {
    errors[i] = calibration_error(buckets, n, crowds[i], bins);
  });
  return to_matrix(std::move(errors), histograms.size());
}

nb::object bucket_probabilities(Matrix<const double> table, Vector<int64_t> offsets, Matrix<const double> crowd_table,
                                Vector<int64_t> crowd_offsets, Vector<double> inner_edges, bool logits, double shift) {
  const Histograms histograms(table, offsets), crowds = histograms.beside(crowd_table, crowd_offsets);
  const Bins bins{inner_edges.data(), inner_edges.size(), logits, shift};
  Buffer<Probabilities> found(histograms.buckets());
  histograms.each([&](size_t i, size_t first, const BucketRow* buckets, size_t n) {
    find_probabilities(buckets, n, crowds[i], bins, found.data() + first);
  });
  return to_matrix(std::move(found), histograms.buckets());
}

using Strided = nb::ndarray<const double, nb::ndim<1>, nb::device::cpu>;

nb::object count_below(Strided values, Vector<int64_t> offsets, Matrix<const double> limits, bool or_equal) {
  Histograms::require_offsets(offsets, values.size());
  require(limits.shape(0) + 1 == offsets.size(), "a row of limits is needed for each run");
  std::vector<int64_t> counts(limits.size());
  {
    const Unlocked unlocked(limits.size());
    for (size_t run = 0, at = 0; run < limits.shape(0); ++run) {
      for (size_t column = 0; column < limits.shape(1); ++column, ++at) {
        const double limit = limits.data()[at];
        int64_t low = offsets(run), high = offsets(run + 1);
        while (low < high) {
          const int64_t middle = low + (high - low) / 2;
          const bool is_below = or_equal ? values(middle) <= limit : values(middle) < limit;
          low = is_below ? middle + 1 : low;
          high = is_below ? high : middle;
        }
        counts[at] = low - offsets(run);
      }
    }
  }
  return to_numpy<int64_t>(std::move(counts), {limits.shape(0), limits.shape(1)});
}

// The place of the first value from `low` up to `end` that is not below the limit. The steps double and then halve,
// so that ascending limits take time in proportion to their number, whether they are few or many.
int64_t gallop(const Strided& values, int64_t low, int64_t end, double limit) {
  int64_t step = 1;
  for (; low + step <= end && values(low + step - 1) < limit; step *= 2) low += step;
  for (step /= 2; step > 0; step /= 2) {
    if (low + step <= end && values(low + step - 1) < limit) low += step;
  }
  return low;
}

nb::object search_runs(Strided values, Vector<int64_t> offsets, Strided limits, Vector<int64_t> limit_offsets,
                       Vector<int64_t> which) {
  Histograms::require_offsets(offsets, values.size());
  Histograms::require_offsets(limit_offsets, limits.size());
  require(which.size() + 1 == limit_offsets.size(), "each run of limits needs a run of values");
  std::vector<int64_t> places(limits.size());
  {
    const Unlocked unlocked(limits.size());
    for (size_t run = 0; run < which.size(); ++run) {
      const size_t searched = static_cast<size_t>(which(run));
      require(searched < offsets.size() - 1, "there is no such run of values");
      int64_t place = offsets(searched);
      for (int64_t at = limit_offsets(run); at < limit_offsets(run + 1); ++at) {
        places[static_cast<size_t>(at)] = place = gallop(values, place, offsets(searched + 1), limits(at));
      }
    }
  }
  return to_numpy(std::move(places));
}

// The loops' own logarithm takes only positive normal numbers.
nb::object logarithms(Vector<double> values) {
  constexpr double SMALLEST_NORMAL = std::numeric_limits<double>::min(), LIFT = 0x1p64,
                   LOG_OF_LIFT = 0x1.62e42fefa39efp5;
  const size_t n = values.size();
  std::vector<double> logs(n + MAX_LANES, 1.0);
  for (size_t i = 0; i < n; ++i) logs[i] = values(i) < SMALLEST_NORMAL ? values(i) * LIFT : values(i);
  loops().log(logs.data(), n);
  for (size_t i = 0; i < n; ++i) {
    const double x = values(i);
    if (!(0 < x && x < INF)) logs[i] = x == 0 ? -INF : x == INF ? INF : NAN;
    if (0 < x && x < SMALLEST_NORMAL) logs[i] -= LOG_OF_LIFT;
  }
  return to_numpy<double>(std::move(logs), {n});
}

nb::object exponentials(Vector<double> values) {
  const size_t n = values.size();
  std::vector<double> powers(n + MAX_LANES);
  std::copy_n(values.data(), n, powers.data());
  loops().exp(powers.data(), n);
  for (size_t i = 0; i < n; ++i) {
    if (!(values(i) <= MAX_EXPONENT)) powers[i] = values(i) > MAX_EXPONENT ? INF : NAN;
  }
  return to_numpy<double>(std::move(powers), {n});
}

nb::object binary_losses(Vector<double> scores, Vector<uint8_t> classes, bool logits) {
  const size_t n = scores.size();
  require(classes.size() == n, "the arrays differ in length");
  Buffer<double> losses(2 * n);
  {
    const Unlocked unlocked(n);
    for (size_t start = 0; start < n; start += BLOCK) {
      alignas(64) double buffer[BLOCK], log_loss[BLOCK], brier[BLOCK];
      const size_t rows = std::min(BLOCK, n - start);
      const double* block = loops().widen({scores.data()}, start, rows, buffer);
      loops().binary_losses(block, classes.data() + start, rows, logits, log_loss, brier);
      std::copy_n(log_loss, rows, losses.data() + start);
      std::copy_n(brier, rows, losses.data() + n + start);
    }
  }
  return to_numpy<double>(std::move(losses), {2, n});
}

nb::object multiclass_losses(Vector<double> matrix, Vector<int64_t> actual, size_t classes, bool logits) {
  const size_t n = actual.size();
  const auto is_class = [=](int64_t place) { return static_cast<size_t>(place) < classes; };
  require(matrix.size() == n * classes && std::all_of(actual.data(), actual.data() + n, is_class),
          "the rows do not fit the classes");
  Buffer<double> losses(3 * n);
  {
    const Unlocked unlocked(matrix.size());
    std::vector<double> columns(classes * MAX_LANES);
    for (size_t start = 0; start < n; start += MAX_LANES) {
      alignas(64) double log_loss[MAX_LANES], brier[MAX_LANES], best[MAX_LANES], ranks[MAX_LANES];
      const size_t rows = std::min(MAX_LANES, n - start);
      loops().lay_out({matrix.data()}, classes, start, rows, columns.data(), MAX_LANES);
      loops().argmax(columns.data(), MAX_LANES, classes, actual.data() + start, rows, best, ranks);
      loops().multiclass_losses(columns.data(), MAX_LANES, classes, actual.data() + start, rows, logits, log_loss,
                                brier);
      std::copy_n(log_loss, rows, losses.data() + start);
      std::copy_n(brier, rows, losses.data() + n + start);
      std::copy_n(ranks, rows, losses.data() + 2 * n + start);
    }
  }
  return to_numpy<double>(std::move(losses), {3, n});
}

nb::object hash_texts(Vector<int64_t> offsets, Vector<uint8_t> bytes) {
  std::vector<uint64_t> hashes;
  for (size_t i = 1; i < offsets.size(); ++i) {
    const size_t first = size_t(offsets(i - 1)), last = size_t(offsets(i));
    require(first <= last && last <= bytes.size(), "a text is out of place");
    hashes.push_back(fnv1a({reinterpret_cast<const char*>(bytes.data()) + first, last - first}));
  }
  return to_numpy(std::move(hashes));
}

}  // namespace

void bind_formulas(nb::module_& module) {
  bind_exacts(module);
  module.def("rank", rank_each, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("weigh", weigh_each);
  module.def("count_edges", edges_of_each);
  module.def("calibration_errors", calibration_errors);
  module.def("bucket_probabilities", bucket_probabilities);
  module.def("count_below", count_below);
  module.def("pool_violators", pool_each);
  module.def("search_runs", search_runs);
  module.def("log", logarithms);
  module.def("exp", exponentials);
  module.def("binary_losses", binary_losses);
  module.def("multiclass_losses", multiclass_losses);
  module.def("hash_texts", hash_texts);
}

}  // namespace streameval
