#pragma once

#include <cstddef>
#include <vector>

// The total of the newest values in a window of a fixed size.
inline double window_total(const std::vector<double>& values, const std::size_t size) {
    double total = 0.0;
    const std::size_t first = values.size() > size ? values.size() - size : 0;
    for (std::size_t index = first; index < values.size(); ++index) {
        total += values[index];
    }
    return total;
}
