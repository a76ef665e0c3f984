#include "smooth.hpp"

std::vector<float> smooth(const std::vector<float>& cells) {
  std::vector<float> out(cells.size() - 2);
  for (std::size_t i = 0; i < out.size(); ++i) out[i] = (cells[i] + cells[i + 1] + cells[i + 2]) / 3;
  return out;
}
