#pragma once

#include "ir/graph.h"

namespace stretto {

// The width of the panels in which the back end likes a dot's right operand, given the type and the left's rows.
using PanelWidth = std::function<int64_t(ElementType type, int64_t rows)>;

// Every array is row-major, so another layout is a stored transpose: a copy, which fusion keeps. This adds them where
// an array is read many times over, and moves them out of loops. A dot's right operand goes into panels, and a small
// table with a narrow last dimension gets its long dimension last, where vectors can run along it.
void lay_out(Computation& entry, const PanelWidth& panel_width);

}  // namespace stretto
