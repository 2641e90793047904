#include <cstddef>
#include <vector>

/* The mean of the values, or 0 when there are no values. */
double mean(const std::vector<double>& values) {
    double total = 0.0;
    for (std::size_t index = 0; index < values.size(); ++index) {
        total += values[index];
    }
    return values.empty() ? 0.0 : total / values.size();
}

__device__ float square(const float value) { return value * value; }

// Each thread squares every value that is a whole stride from its first index.
__global__ void square_all(float* values, const int size) {
    const int stride = blockDim.x * gridDim.x;
    for (int index = blockIdx.x * blockDim.x + threadIdx.x; index < size; index += stride) {
        values[index] = square(values[index]);
    }
}
