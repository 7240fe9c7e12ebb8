#include "engine/vulkan/probe.hpp"

#include "engine/tensor/embedded.hpp"
#include "engine/vulkan/glsl.hpp"

namespace ulp {

template <class Real>
std::vector<Real> probeDevice(Device& device, Math math, std::string_view expression, const std::vector<Real>& a,
                              const std::vector<Real>& b, const std::vector<Real>& c) {
  constexpr DType dtype = std::is_same_v<Real, double> ? DType::F64 : DType::F32;
  const std::string source = fmt::format(
      "#version 450\n#define PARAMETER_ROWS 1\n#define USES_F64 {:d}\n{}{}#define Real {}\n#define LOAD load_{}\n"
      "#define PRECISE {}\n{}",
      dtype == DType::F64, embeddedText("shaders/common.glsl"), embeddedText("shaders/bits.glsl"), glslType(dtype),
      nameOf(dtype), math == Math::Strict ? "precise" : "",
      replaced(std::string(embeddedText("shaders/probe.glsl")), "$EXPRESSION", expression));
  std::vector<Real> values(3 * a.size());
  auto place = values.begin();
  for (const auto* operand : {&a, &b, &c}) std::ranges::copy(*operand, std::exchange(place, place + std::ssize(a)));
  const auto buffer = device.allocate(values.size() * sizeof(Real));
  buffer->upload(reinterpret_cast<const std::byte*>(values.data()), values.size() * sizeof(Real));
  const uint64_t address = buffer->address();
  device.launch(
      source, math,
      {static_cast<uint32_t>(address), static_cast<uint32_t>(address >> 32U), static_cast<uint32_t>(a.size()), 0},
      {{}, static_cast<uint32_t>(divideUp(std::ssize(a), 64))});
  values.resize(a.size());
  buffer->download(reinterpret_cast<std::byte*>(values.data()), values.size() * sizeof(Real));
  return values;
}

template std::vector<float> probeDevice(Device&, Math, std::string_view, const std::vector<float>&,
                                        const std::vector<float>&, const std::vector<float>&);
template std::vector<double> probeDevice(Device&, Math, std::string_view, const std::vector<double>&,
                                         const std::vector<double>&, const std::vector<double>&);

}  // namespace ulp
