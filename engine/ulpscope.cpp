#include "engine/ulpscope.hpp"

namespace ulp {

RunResult check(const std::string& op, const std::map<std::string, Tensor>& inputs,
                const std::map<std::string, Tensor>& outputs) {
  const auto specsOf = [](const std::map<std::string, Tensor>& tensors) {
    std::map<std::string, InputSpec> specs;
    for (const auto& [name, tensor] : tensors) specs[name] = {.source = tensor, .hasOwnDtype = true};
    return specs;
  };
  RunResult result =
      inspect({.op = op, .inputs = specsOf(inputs), .runs = {{.subject = Recorded{specsOf(outputs)}}}})[0];
  if (!result.ran()) throw Error("{}", result.failure);
  return result;
}

Hunt hunt(const std::string& op, std::function<void(KernelCall&)> kernel, DType storage, const HuntOptions& options) {
  const auto onBuffers = [kernel = std::move(kernel)](const Problem& problem, const Reference& reference,
                                                      Answer& answer) {
    KernelCall call(problem, reference);
    kernel(call);
    call.collect(answer);
  };
  const Foreign subject{std::make_shared<Foreign::Function::element_type>(onBuffers)};
  return hunt({.op = op, .runs = {{.arithmetic = {storage}, .subject = subject}}}, options);
}

}  // namespace ulp
