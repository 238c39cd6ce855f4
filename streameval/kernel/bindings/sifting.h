// Finds the used rows of a chunk that has missing values or coded labels.
#pragma once

#include "bindings/sieve.h"

namespace streameval {

// The fates and the used rows of each input, or None if a row needs care. `lacking` marks further rows to skip.
nb::object sift(size_t rows, const std::vector<SieveArrays>& inputs, bool ends_with_weights,
                std::optional<Vector<bool>> lacking, bool refuses_missing);

// Adds rows of predicted and actual classes to a store of one cell, by counting each pair of codes. Returns false,
// changing nothing, if a row needs care, or if the pairs are too many for that to be quick.
bool tally(Store& store, size_t rows, const SieveArrays& predicted, const SieveArrays& actual, bool refuses_missing);

void bind_sifting(nb::module_& module);

}  // namespace streameval
