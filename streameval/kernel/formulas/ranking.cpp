// The metrics of each query's list of items; __init__.pyi describes `score_queries`.
//
// Every metric is its mean over all orders of the items that tie, worked out in closed form.
//
// An item whose score is NaN was not retrieved: it has no rank, but counts among the relevant ones if it has a gain.
// An item whose gain is NaN has no grade: it keeps its rank, and only the AUC leaves it out.
//
// Items that tie are added up in order of their gains, so no bit of a result depends on the order they came in.
#include <algorithm>
#include <cmath>
#include <functional>

#include "bindings/binding.h"

namespace streameval {
namespace {

// The rows of the result. Those of AtK follow, once for each k.
enum Whole : size_t { RELEVANT, AUC_ITEMS, AVERAGE_PRECISION, RECIPROCAL_RANK, AUC, WHOLE_ROWS };
enum AtK : size_t { NDCG, PRECISION, RECALL, HIT_RATE, AVERAGE_PRECISION_AT_K, RECIPROCAL_RANK_AT_K, ROWS_AT_K };

// Up to here, counting the scores above each relevant item takes less time than sorting all the items.
constexpr size_t FEW_RELEVANT = 64;

// The items that share one score, of which at least one is relevant. The other items move no metric.
struct Tie {
  // The items above these.
  size_t above;
  size_t size;
  size_t relevant;
  double gain;

  size_t among_first(size_t k) const { return std::min(size, k - std::min(k, above)); }
  // The chance that this place of the tie is relevant, if none before it is.
  double chance_at(size_t place) const { return double(relevant) / double(size - place); }
};

// One query at a time. The vectors are kept from one to the next.
class Query {
 public:
  void read(const double* scores, const double* gains, size_t size, bool ranks_ungraded) {
    scores_.resize(size);
    found_.resize(size);
    best_gains_.resize(size);
    size_t ranked = 0, found = 0, relevant = 0;
    for (size_t i = 0; i < size; ++i) {
      const double score = scores[i], gain = gains[i];
      const bool is_ranked = !std::isnan(score) && (ranks_ungraded || !std::isnan(gain));
      scores_[ranked] = score;
      found_[found] = {score, gain};
      best_gains_[relevant] = gain;
      ranked += is_ranked;
      found += is_ranked & (gain > 0);
      relevant += gain > 0;
    }
    scores_.resize(ranked);
    found_.resize(found);
    best_gains_.resize(relevant);
    std::sort(found_.begin(), found_.end(), std::greater<>());
    std::sort(best_gains_.begin(), best_gains_.end(), std::greater<>());
    find_ties();
  }

  size_t ranked() const { return scores_.size(); }
  size_t relevant() const { return best_gains_.size(); }
  // The relevant items that have a rank.
  size_t found() const { return found_.size(); }

  // The rest need a relevant item that has a rank.

  double average_precision(size_t k) const {
    double total = 0, relevant_above = 0;
    for (const Tie& tie : ties_) {
      if (tie.above >= k) break;
      // If one place of the tie is relevant, each other place is with this chance.
      const double others = tie.size > 1 ? double(tie.relevant - 1) / double(tie.size - 1) : 0;
      double precisions = 0;
      for (size_t place = 0; place < tie.among_first(k); ++place) {
        precisions += (relevant_above + 1 + double(place) * others) / double(tie.above + place + 1);
      }
      total += precisions * tie.chance_at(0);
      relevant_above += double(tie.relevant);
    }
    return std::min(total / double(relevant()), 1.0);
  }

  double reciprocal_rank(size_t k) const {
    const Tie& tie = ties_.front();
    double total = 0, none_yet = 1;
    for (size_t place = 0; place < tie.among_first(k) && none_yet > 0; ++place) {
      total += none_yet * tie.chance_at(place) / double(tie.above + place + 1);
      none_yet *= 1 - tie.chance_at(place);
    }
    return total;
  }

  // It also needs a ranked item that is not relevant.
  double auc() const {
    const size_t others = ranked() - found();
    double pairs_in_order = 0;
    size_t relevant_above = 0;
    for (const Tie& tie : ties_) {
      const size_t others_above = tie.above - relevant_above;
      pairs_in_order += double(tie.relevant) * (double(others - others_above) - double(tie.size - tie.relevant) / 2);
      relevant_above += tie.relevant;
    }
    return pairs_in_order / (double(found()) * double(others));
  }

  double ndcg(size_t k, const double* discounts) const {
    double found = 0, best = 0;
    for (const Tie& tie : ties_) {
      if (tie.above >= k) break;
      const double mean_gain = tie.gain / double(tie.size);
      for (size_t place = 0; place < tie.among_first(k); ++place) found += mean_gain * discounts[tie.above + place];
    }
    for (size_t place = 0; place < std::min(k, relevant()); ++place) best += best_gains_[place] * discounts[place];
    return std::min(found / best, 1.0);
  }

  double hits(size_t k) const {
    double total = 0;
    for (const Tie& tie : ties_) {
      if (tie.above >= k) break;
      total += double(tie.relevant) * double(tie.among_first(k)) / double(tie.size);
    }
    return total;
  }

  double hit_rate(size_t k) const {
    const Tie& tie = ties_.front();
    double none_yet = 1;
    for (size_t place = 0; place < tie.among_first(k) && none_yet > 0; ++place) none_yet *= 1 - tie.chance_at(place);
    return 1 - none_yet;
  }

 private:
  void find_ties() {
    const bool is_sorted = found() > FEW_RELEVANT;
    if (is_sorted) std::sort(scores_.begin(), scores_.end(), std::greater<>());
    ties_.clear();
    for (size_t i = 0; i < found(); ++i) {
      const auto [score, gain] = found_[i];
      if (i == 0 || score != found_[i - 1].first) ties_.push_back(is_sorted ? sought(score) : counted(score));
      ties_.back().relevant += 1;
      ties_.back().gain += gain;
    }
  }

  Tie sought(double score) const {
    const auto [first, last] = std::equal_range(scores_.begin(), scores_.end(), score, std::greater<>());
    return {size_t(first - scores_.begin()), size_t(last - first), 0, 0};
  }

  Tie counted(double score) const {
    size_t above = 0, not_below = 0;
    for (const double other : scores_) {
      above += other > score;
      not_below += other >= score;
    }
    return {above, not_below - above, 0, 0};
  }

  // Of the items that have a rank.
  std::vector<double> scores_;
  // Scores with their gains. This and the next two run from the highest down.
  std::vector<std::pair<double, double>> found_;
  std::vector<double> best_gains_;
  std::vector<Tie> ties_;
};

std::vector<double> metrics_of(Vector<double> scores, Vector<double> gains, Vector<int64_t> offsets, Vector<int64_t> ks,
                               Vector<double> discounts) {
  const Unlocked unlocked(scores.size());
  const size_t queries = offsets.size() - 1;
  std::vector<double> table((WHOLE_ROWS + ROWS_AT_K * ks.size()) * queries);
  Query query;
  for (size_t i = 0; i < queries; ++i) {
    const size_t first = size_t(offsets(i)), last = size_t(offsets(i + 1));
    require(first <= last && last <= scores.size(), "the offsets must ascend within the items");
    const double *own_scores = scores.data() + first, *own_gains = gains.data() + first;
    query.read(own_scores, own_gains, last - first, true);
    const auto cell = [&](size_t row) -> double& { return table[row * queries + i]; };
    cell(RELEVANT) = double(query.relevant());
    if (!query.found()) continue;
    cell(AVERAGE_PRECISION) = query.average_precision(query.ranked());
    cell(RECIPROCAL_RANK) = query.reciprocal_rank(query.ranked());
    for (size_t at = 0; at < ks.size(); ++at) {
      const size_t k = size_t(ks(at)), row = WHOLE_ROWS + ROWS_AT_K * at;
      require(k > 0 && std::min(k, last - first) <= discounts.size(), "k is zero, or a place has no discount");
      const double hits = query.hits(k);
      cell(row + NDCG) = query.ndcg(k, discounts.data());
      cell(row + PRECISION) = hits / double(k);
      cell(row + RECALL) = hits / double(query.relevant());
      cell(row + HIT_RATE) = query.hit_rate(k);
      cell(row + AVERAGE_PRECISION_AT_K) = query.average_precision(k);
      cell(row + RECIPROCAL_RANK_AT_K) = query.reciprocal_rank(k);
    }
    if (std::any_of(own_gains, own_gains + (last - first), [](double gain) { return std::isnan(gain); })) {
      query.read(own_scores, own_gains, last - first, false);
    }
    if (0 < query.found() && query.found() < query.ranked()) {
      cell(AUC_ITEMS) = double(query.ranked());
      cell(AUC) = query.auc();
    }
  }
  return table;
}

nb::object score_queries(Vector<double> scores, Vector<double> gains, Vector<int64_t> offsets, Vector<int64_t> ks,
                         Vector<double> discounts) {
  require(scores.size() == gains.size() && offsets.size() > 0, "the columns differ in length, or there is no offset");
  return to_numpy<double>(metrics_of(scores, gains, offsets, ks, discounts),
                          {WHOLE_ROWS + ROWS_AT_K * ks.size(), offsets.size() - 1});
}

}  // namespace

void bind_ranking(nb::module_& module) { module.def("score_queries", score_queries); }

}  // namespace streameval
