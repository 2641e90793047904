#pragma once

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

// A queue of a fixed capacity. When it is full, a new value replaces the oldest value.
template <typename T>
class RingBuffer {
public:
    explicit RingBuffer(std::size_t capacity) : buffer_(capacity) {}

    [[nodiscard]] std::size_t size() const { return size_; }
    [[nodiscard]] std::size_t capacity() const { return buffer_.size(); }
    [[nodiscard]] bool empty() const { return size_ == 0; }

    void write(T value) {
        const std::size_t index = (read_index_ + size_) % capacity();
        buffer_[index] = std::move(value);
        if (size_ == capacity()) {
            read_index_ = (read_index_ + 1) % capacity();
        } else {
            ++size_;
        }
    }

    // Returns the oldest value, or nothing when the buffer is empty.
    std::optional<T> read() {
        if (empty()) {
            return std::nullopt;
        }
        const std::size_t index = read_index_;
        read_index_ = (read_index_ + 1) % capacity();
        --size_;
        return std::move(buffer_[index]);
    }

private:
    std::vector<T> buffer_;
    std::size_t read_index_ = 0;
    std::size_t size_ = 0;
};
