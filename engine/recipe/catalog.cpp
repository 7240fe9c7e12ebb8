#include "engine/recipe/catalog.hpp"

#include <mutex>
#include <set>

#include "engine/tensor/embedded.hpp"
#include "engine/tensor/file.hpp"
#include "engine/tensor/text.hpp"

namespace ulp {
namespace {

constexpr std::string_view builtInFolder = "resources/ops/";

std::string_view builtInText(std::string_view name) {
  return embeddedText(fmt::format("{}{}.toml", builtInFolder, name));
}

/// Each is read when it is first asked for.
const Op* builtInOp(std::string_view name) {
  static std::mutex mutex;
  static std::map<std::string, Op, std::less<>> read;
  const std::scoped_lock lock(mutex);
  if (const auto found = read.find(name); found != read.end()) return &found->second;
  const std::string_view text = builtInText(name);
  return text.empty() ? nullptr : &read.emplace(name, readOp(std::string(name), text)).first->second;
}

std::shared_ptr<const Op> ownOp(const std::string& name, const std::string& text) {
  if (!builtInText(name).empty()) throw Error("{} is a built-in op; give yours another name", name);
  Op op = readOp(name, text);
  op.ownText = text;
  return std::make_shared<const Op>(std::move(op));
}

struct UsersOps {
  std::mutex mutex;
  Catalog catalog;
};

UsersOps& usersOps() {
  static UsersOps instance;
  return instance;
}

}  // namespace

Catalog Catalog::current() {
  const std::scoped_lock lock(usersOps().mutex);
  return usersOps().catalog;
}

std::vector<std::string> Catalog::names() const {
  std::set<std::string> names;
  for (const EmbeddedFile& file : embeddedFiles()) {
    if (file.path.starts_with(builtInFolder)) names.insert(std::filesystem::path(file.path).stem());
  }
  for (const Ops* ops : {&carried_, &own_}) {
    for (const auto& entry : *ops) names.insert(entry.first);
  }
  return {names.begin(), names.end()};
}

const Op* Catalog::find(std::string_view name) const {
  for (const Ops* ops : {&carried_, &own_}) {
    if (const auto found = ops->find(name); found != ops->end()) return found->second.get();
  }
  return builtInOp(name);
}

Catalog Catalog::carrying(const std::string& name, const std::string& text) const {
  Catalog wider = *this;
  // A copy of the user's own file should go on following that file.
  if (!own_.contains(name) || own_.at(name)->ownText != text) wider.carried_[name] = ownOp(name, text);
  return wider;
}

Catalog Catalog::refreshed() const {
  Catalog fresh = current();
  fresh.carried_ = carried_;
  return fresh;
}

std::vector<std::string> Catalog::hiddenOps() const {
  std::vector<std::string> hidden;
  for (const auto& [name, op] : own_) {
    if (find(name)->ownText != op->ownText) hidden.push_back(name);
  }
  return hidden;
}

bool Catalog::operator==(const Catalog& other) const {
  const auto isWithin = [](const Catalog& part, const Catalog& whole) {
    const auto isSame = [&](const auto& entry) {
      const Op* twin = whole.find(entry.first);
      return twin != nullptr && twin->ownText == part.find(entry.first)->ownText;
    };
    return std::ranges::all_of(part.own_, isSame) && std::ranges::all_of(part.carried_, isSame);
  };
  return isWithin(*this, other) && isWithin(other, *this);
}

OpHandle::OpHandle(const std::string& name, Catalog catalog)
    : catalog_(std::make_shared<const Catalog>(std::move(catalog))), op_(catalog_->find(lowerCase(name))) {
  if (op_ == nullptr) throw Error("unknown op '{}'; choose from {}", excerpt(name), joined(catalog_->names()));
}

OpHandle OpHandle::taking(std::vector<InputInfo> inputs) const {
  Op op = *op_;
  op.inputs = std::move(inputs);
  OpHandle handle = *this;
  handle.altered_ = std::make_shared<const Op>(std::move(op));
  handle.op_ = handle.altered_.get();
  return handle;
}

void addOp(const std::string& name, const std::string& text) {
  std::shared_ptr<const Op> op = ownOp(name, text);
  const std::scoped_lock lock(usersOps().mutex);
  usersOps().catalog.own_[name] = std::move(op);
}

std::filesystem::path opFolder() {
  const auto variable = [](const char* name) {
    return std::filesystem::path(std::getenv(name) != nullptr ? std::getenv(name) : "");
  };
  if (!variable("ULPSCOPE_OPS").empty()) return variable("ULPSCOPE_OPS");
  return (variable("XDG_CONFIG_HOME").empty() ? variable("HOME") / ".config" : variable("XDG_CONFIG_HOME")) /
         "ulpscope/ops";
}

std::vector<std::string> loadOpFolder() {
  std::vector<std::string> complaints;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(opFolder(), absent)) {
    if (lowerCase(entry.path().extension().string()) != ".toml") continue;
    try {
      addOp(lowerCase(entry.path().stem().string()), InputFile(entry.path()).rest());
    } catch (const Error& error) {
      complaints.push_back(fmt::format("{}: {}", entry.path().string(), error.what()));
    }
  }
  return complaints;
}

}  // namespace ulp
