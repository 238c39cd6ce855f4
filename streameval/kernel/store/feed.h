// How checked rows enter a summary.
#pragma once

#include "store/recipe.h"
#include "store/summary.h"

namespace streameval {

// Adds the rows from `next` up to `end` to an open summary, a block at a time, and moves `next` along.
// A block goes in whole or not at all: if memory runs out, the summary has exactly the rows before `next`.
void feed(const Recipe& recipe, Summary& summary, const Rows& rows, size_t& next, size_t end);

}  // namespace streameval
