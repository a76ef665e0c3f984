#pragma once

#include <vector>

// The mean of each cell and its two neighbours. The first and the last of `cells` are the halo.
std::vector<float> smooth(const std::vector<float>& cells);
