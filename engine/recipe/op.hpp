#pragma once

#include <map>
#include <span>

#include "engine/graph/arithmetic.hpp"
#include "engine/recipe/syntax.hpp"

namespace ulp {

/// The input that asks for gradients: the gradient of a loss by y.
inline const std::string seedName = "dy";

/// What an input holds, and so how it is typed and shaped.
enum class Role : uint8_t {
  Values,
  Mask,
  Indices,
  Labels,         ///< class numbers without the class axis, or probabilities shaped like the first input
  PerAxis,        ///< values in the shape of the op's axes
  Positions,      ///< whole numbers of any shape
  Probabilities,  ///< values from 0 to 1
};

enum class AxisUse : uint8_t { None, One, Any };

struct InputInfo {
  std::string name;
  Role role = Role::Values;
  bool optional = false;
  std::string shape;       ///< a formula for the shape that a generator takes by default
  int64_t innerAxis = -1;  ///< along which a product sums it, and so its blocks lie
  bool isByName = false;   ///< in a call it comes after the parameters
  bool isAdded = false;    ///< to an open op, by the user

  /// Whether it is rounded to the storage dtype and has a gradient, whatever its shape.
  [[nodiscard]] bool holdsFloats() const {
    return role == Role::Values || role == Role::PerAxis || role == Role::Probabilities;
  }
};

struct ParameterInfo {
  std::string name;
  std::string fallback;              ///< a formula, or one of the choices
  std::vector<std::string> choices;  ///< if it is a word
};

/// An output beside y that has one value for each slice along `axis`, such as attention's lse. It has no gradient.
struct Statistic {
  std::string name;
  int64_t axis = -1;
};

struct Recipe {
  enum class Kind : uint8_t {
    Stable,  ///< the op's definition
    Textbook,
    Variant,
    Model,    ///< of a library
    Formula,  ///< the user's own steps
  };

  std::string name;
  std::string summary;
  std::string text;
  std::vector<Statement> statements;
  Kind kind = Kind::Stable;
  Arithmetic arithmetic;  ///< what it fixes, unless the run says otherwise
  bool computesInStorage = false;
  bool keepsGradientsWide = false;  ///< in the compute dtype
  bool wrapsAxes = false;           ///< modulo the rank

  bool isUsual = false;  ///< kernels are commonly written this way, so known faults are planted in it
  std::map<std::string, std::string> pictures;  ///< by title: the steps that are worth a map of their own
  std::string shortcut;  ///< if good libraries take these steps to save time: a clause on what that costs
};

/// How libraries compute an op. The judge runs it with shifted roundings, to see what a sound kernel may lose.
struct Witness {
  Recipe recipe;
  std::vector<std::string> kept;             ///< steps that kernels commonly keep in the storage dtype
  std::vector<std::string> alike;            ///< those of them that have the same value in every kernel
  std::vector<std::string> summedInStorage;  ///< gradients whose sum over dy they may run in it
  std::map<std::string, std::string> loses;  ///< by output: how these steps lose a tail, which makes them a shortcut
};

/// How some of PyTorch's operators amount to an op. In a pattern, {NAME} stands for the operator's argument.
struct TorchForm {
  std::vector<std::string> operators;
  std::map<std::string, std::string> inputs;      ///< by input: the argument that holds it
  std::map<std::string, std::string> parameters;  ///< patterns
  std::map<std::string, std::string> demands;     ///< by argument: the value that it must have
  std::string axes;                               ///< a pattern
  std::string trailing;                           ///< the argument whose length says how many last axes the op takes
  std::string formula;                            ///< a pattern, for an open op
  std::vector<std::string> outputs;               ///< for each of the operator's results; empty if it is not judged
};

/// One op file.
struct Op {
  std::string name;
  std::string summary;
  AxisUse axes = AxisUse::None;
  bool reduces = false;
  std::vector<InputInfo> inputs;
  std::vector<ParameterInfo> parameters;
  std::vector<Statistic> statistics;
  std::vector<Statement> checks;           ///< run before every recipe
  std::map<std::string, Syntax> floors;    ///< by output: the magnitude under whose noise a tail may be lost
  std::map<std::string, Syntax> disputed;  ///< by output: true where the op has no agreed value
  std::vector<Recipe> recipes;             ///< `stable` first
  Witness witness;                         ///< `stable`, unless the file says otherwise
  std::string resultDtype;  ///< the parameter that names the dtype of y, if that is not the storage dtype

  std::string group;              ///< the heading under which it is listed
  std::optional<double> neutral;  ///< a term that leaves a reduction as it is

  bool isOpen = false;     ///< it stands for no function of its own: each run's formula is that run's reference too
  bool isExact = false;    ///< its roundings are part of its definition, so a sound kernel has no error of its own
  std::string maskedForm;  ///< the op that does the same under a mask
  std::string pytorch;     ///< the same function in Python, for reproducers; its last line is y
  std::vector<TorchForm> torchForms;         ///< by which a trace knows it
  std::string edgeView;                      ///< makes a first input that suits the op from one row x of an edge case
  std::map<std::string, Syntax> huntShapes;  ///< by input: a formula in rows, length and width
  bool meetsMinusInfinity = false;           ///< in ordinary use, as a softmax does
  std::string ownText;                       ///< the file, if it is the user's

  [[nodiscard]] bool takes(std::string_view input) const {
    return std::ranges::contains(inputs, input, &InputInfo::name);
  }
  [[nodiscard]] bool has(std::string_view parameter) const {
    return std::ranges::contains(parameters, parameter, &ParameterInfo::name);
  }
  /// Outputs are numbered from y, through the statistics, to the gradients.
  [[nodiscard]] int firstGradient() const { return 1 + static_cast<int>(statistics.size()); }
  [[nodiscard]] bool isResult(std::string_view output) const {
    return output == "y" || std::ranges::contains(statistics, output, &Statistic::name);
  }
  /// Up to the last that sets y, and any statistics straight after it. The rest are the backward steps.
  [[nodiscard]] std::span<const Statement> forwardSteps(const Recipe& recipe) const;
  [[nodiscard]] const Recipe& recipe(std::string_view wanted) const;
  [[nodiscard]] const Recipe& stable() const { return recipes.front(); }
};

/// Reads an op file. docs/recipes.md explains the keys.
Op readOp(const std::string& name, std::string_view text);

}  // namespace ulp
