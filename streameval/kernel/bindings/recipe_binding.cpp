// How Python describes what a kind keeps of its rows.
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "bindings/binding.h"
#include "store/recipe.h"

using namespace nb::literals;

namespace streameval {
namespace {

Recipe new_recipe(Loop loop, size_t sums, size_t histograms, const std::optional<size_t>& max_buckets,
                  std::vector<double> cuts = {}) {
  require(max_buckets.value_or(2) >= 2 && std::is_sorted(cuts.begin(), cuts.end()), "too few buckets or unsorted cuts");
  Recipe recipe;
  recipe.loop = loop;
  recipe.resolution = std::make_shared<Resolution>(
      Resolution{max_buckets.value_or(std::numeric_limits<size_t>::max()), std::move(cuts)});
  recipe.sums = sums;
  recipe.histograms = histograms;
  return recipe;
}

// With a cut at the low end of every range, no bucket reaches across a range, or from one range into the next.
Recipe focused(Recipe recipe, const std::vector<Focus::Range>& ranges) {
  Resolution resolution = *recipe.resolution;
  std::vector<double>& cuts = resolution.cuts;
  for (const auto& [low, high] : ranges) {
    require(low <= high, "a range is empty");
    cuts.push_back(low);
  }
  std::sort(cuts.begin(), cuts.end());
  cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
  recipe.resolution = std::make_shared<Resolution>(std::move(resolution));
  recipe.focus = Focus(ranges);
  require(recipe.focus.layers() <= Focus::MAX_LAYERS, "the ranges are nested too deep");
  return recipe;
}

}  // namespace

void bind_recipe(nb::module_& module) {
  nb::enum_<Mark>(module, "Mark", nb::is_arithmetic())
      .value("NEGATIVE", NEGATIVE_MARK)
      .value("POSITIVE", POSITIVE_MARK)
      .value("SKIPPED", SKIPPED_MARK)
      .value("UNSCORED", UNSCORED_MARK);
  using Limit = std::optional<size_t>;
  const auto binary = [](const Limit& max_buckets, std::vector<double> cuts, bool logits, bool mirrored) {
    Recipe recipe = new_recipe(Loop::BINARY, BINARY_SUMS, 1, max_buckets, std::move(cuts));
    recipe.logits = logits;
    recipe.mirrored = mirrored;
    return recipe;
  };
  const auto regression = [](const Limit& max_buckets, bool keeps_errors, size_t terms) {
    Recipe recipe = new_recipe(Loop::REGRESSION, REGRESSION_SUMS + terms, keeps_errors, max_buckets);
    recipe.width = 1 + terms;
    return recipe;
  };
  const auto multiclass = [](const Limit& max_buckets, Vector<int64_t> class_ids, bool logits, bool keeps_scores) {
    Recipe recipe = new_recipe(Loop::PROBABILITIES, MULTICLASS_SUMS, keeps_scores ? class_ids.size() : 0, max_buckets);
    recipe.width = std::max<size_t>(class_ids.size(), 1);
    recipe.class_ids.assign(class_ids.data(), class_ids.data() + class_ids.size());
    recipe.logits = logits;
    return recipe;
  };
  const auto multilabel = [](const Limit& max_buckets, std::vector<double> cuts, size_t labels, bool logits,
                             bool inclusive) {
    require(labels > 1 && !cuts.empty(), "there must be several labels, and a threshold");
    Recipe recipe = new_recipe(Loop::MULTILABEL, MULTILABEL_SUMS + labels * LABEL_SUMS, labels, max_buckets, cuts);
    recipe.width = labels;
    recipe.logits = logits;
    recipe.threshold = cuts[0];
    recipe.inclusive = inclusive;
    return recipe;
  };
  const auto terms = [](const Limit& max_buckets, std::vector<double> cuts, size_t width, std::vector<Factors> sums,
                        std::vector<Factors> histograms, bool takes_raw, bool checks_binary) {
    const auto is_valid = [=](const Factors& factors) {
      return factors.size() <= 2 && std::all_of(factors.begin(), factors.end(), [=](size_t c) { return c < width; });
    };
    for (const Factors& factors : sums) require(is_valid(factors), "a sum has up to two of the columns");
    for (const Factors& factors : histograms) require(is_valid(factors) && !factors.empty(), "a histogram has scores");
    require(width > 0, "there must be a column");
    require(!checks_binary || sums.size() > 2, "the check for 0 and 1 needs the sums of the value and of its square");
    Recipe recipe = new_recipe(Loop::TERMS, sums.size(), histograms.size(), max_buckets, std::move(cuts));
    recipe.width = width;
    recipe.takes_raw = takes_raw;
    recipe.checks_binary = checks_binary;
    recipe.sum_factors = std::move(sums);
    recipe.histogram_factors = std::move(histograms);
    return recipe;
  };
  nb::class_<Recipe>(module, "Recipe")
      .def_static("binary", binary, "max_buckets"_a.none(), "cuts"_a, "logits"_a, "mirrored"_a)
      .def_static("regression", regression, "max_buckets"_a.none(), "keeps_errors"_a, "terms"_a = 0)
      .def_static("multiclass", multiclass, "max_buckets"_a.none(), "class_ids"_a, "logits"_a, "keeps_scores"_a)
      .def_static("multilabel", multilabel, "max_buckets"_a.none(), "cuts"_a, "labels"_a, "logits"_a, "inclusive"_a)
      .def_static("terms", terms, "max_buckets"_a.none(), "cuts"_a, "width"_a, "sums"_a, "histograms"_a, "takes_raw"_a,
                  "checks_binary"_a = false)
      .def("focused", focused, "ranges"_a)
      .def_ro("mirrored", &Recipe::mirrored)
      .def_ro("sums", &Recipe::sums)
      .def_prop_ro("has_pairs", [](const Recipe& recipe) { return recipe.loop == Loop::PROBABILITIES; })
      .def_ro("histograms", &Recipe::histograms)
      .def_prop_ro("most_buckets", [](const Recipe& recipe) {
        // Each cut can split a bucket in three.
        const Resolution& resolution = *recipe.resolution;
        const double layers = static_cast<double>(recipe.focus.layers());
        return layers * static_cast<double>(resolution.max_buckets) + 2.0 * static_cast<double>(resolution.cuts.size());
      });
}

}  // namespace streameval
