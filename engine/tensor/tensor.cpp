#include "engine/tensor/tensor.hpp"

#include <cstring>

namespace ulp {

Tensor::Tensor(DType dtype, const Shape& shape) : dtype_(dtype), storageSize_(sizeOf(shape)) {
  if (storageSize_ > maxElements) checkLimits(shape);
  layout_ = Layout::rowMajor(shape);
  memory_ = allocate(storageBytes());
}

Tensor::Tensor(DType dtype, const Shape& shape, const std::vector<double>& values) : Tensor(dtype, shape) {
  const int bytes = bytesOf(dtype);
  for (int64_t element = 0; element < storageSize_; ++element) {
    writeElement(dtype, storage() + element * bytes, values.at(element));
  }
}

std::vector<double> Tensor::values() const {
  std::vector<double> all(size());
  for (int64_t element = 0; element < std::ssize(all); ++element) all[element] = at(element);
  return all;
}

long double Tensor::exactlyAt(int64_t element) const {
  return dtype_ == DType::Extended ? *reinterpret_cast<const long double*>(address(element)) : at(element);
}

Tensor Tensor::viewed(Layout layout) const {
  Tensor view = *this;
  view.layout_ = std::move(layout);
  return view;
}

Tensor Tensor::reshaped(const Shape& shape) const {
  if (const auto layout = layout_.reshaped(shape)) return viewed(*layout);
  return copy().viewed(Layout::rowMajor(shape));
}

Tensor Tensor::copy() const {
  Tensor result(dtype_, shape());
  const int64_t count = size();
  const int64_t run = layout_.isRowMajor() ? count : (layout_.strides.back() == 1 ? shape().back() : 1);
  const int bytes = bytesOf(dtype_);
  for (int64_t element = 0; element < count; element += run) {
    std::memcpy(result.storage() + element * bytes, address(element), run * bytes);
  }
  return result;
}

}  // namespace ulp
