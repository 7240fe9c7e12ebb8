#pragma once

#include <vector>

#include "engine/tensor/dtype.hpp"
#include "engine/tensor/layout.hpp"
#include "engine/tensor/memory.hpp"

namespace ulp {

/// A strided view of shared storage. Whoever makes a tensor fills it; after that it is read only.
class Tensor {
 public:
  Tensor() = default;

  /// Row-major and uninitialised.
  Tensor(DType dtype, const Shape& shape);

  /// `values` in row-major order, each rounded to `dtype`.
  Tensor(DType dtype, const Shape& shape, const std::vector<double>& values);

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] const Shape& shape() const { return layout_.shape; }
  [[nodiscard]] int rank() const { return rankOf(shape()); }
  [[nodiscard]] int64_t size() const { return sizeOf(shape()); }
  explicit operator bool() const { return memory_ != nullptr; }

  /// All of the storage, of which this view may show a part.
  [[nodiscard]] std::byte* storage() const { return memory_.get(); }
  /// It expires with the last view.
  [[nodiscard]] std::weak_ptr<std::byte> watchStorage() const { return memory_; }
  [[nodiscard]] int64_t storageSize() const { return storageSize_; }
  [[nodiscard]] size_t storageBytes() const { return static_cast<size_t>(storageSize_) * bytesOf(dtype_); }

  /// By row-major element number.
  [[nodiscard]] std::byte* address(int64_t element) const {
    return storage() + layout_.offsetOf(element) * bytesOf(dtype_);
  }
  [[nodiscard]] double at(int64_t element) const { return readElement(dtype_, address(element)); }
  void set(int64_t element, double value) const { writeElement(dtype_, address(element), value); }
  [[nodiscard]] std::vector<double> values() const;

  /// `at` without rounding an extended value.
  [[nodiscard]] long double exactlyAt(int64_t element) const;

  [[nodiscard]] Tensor viewed(Layout layout) const;
  [[nodiscard]] Tensor sliced(const Box& box) const { return viewed(layout_.sliced(box)); }

  /// All of `axes`, and on the others the place nearest to `at`.
  [[nodiscard]] Tensor sliceAt(const Coordinates& at, const Axes& axes) const {
    return sliced(sliceThrough(clampedTo(at, shape()), shape(), axes));
  }
  /// A view where strides allow, else a copy.
  [[nodiscard]] Tensor reshaped(const Shape& shape) const;

  /// Row-major, in storage of its own.
  [[nodiscard]] Tensor copy() const;

  /// The same view of the same storage.
  bool operator==(const Tensor&) const = default;

 private:
  DType dtype_ = DType::F32;
  Layout layout_;
  Memory memory_;
  int64_t storageSize_ = 0;
};

}  // namespace ulp
