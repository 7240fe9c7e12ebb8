#include "engine/experiment/lesson.hpp"

#include "engine/experiment/experiment_toml.hpp"
#include "engine/tensor/embedded.hpp"

namespace ulp {
namespace {

Lesson readLesson(const toml::table& file) {
  Lesson lesson{textAt(withKeys(file, {"title", "page"}), "title")};
  Experiment experiment;
  for (const toml::node& node : arrayAt(file, "page")) {
    const toml::table& page = withKeys(
        tableOf(node, "page"), {"text", "ask", "set", "tab", "run", "element", "verdicts", "claims", "exposure"});
    applySettings(experiment, tableAt(page, "set"));
    lesson.pages.push_back({std::string(trimmed(textAt(page, "text"))), textAt(page, "ask"), experiment,
                            textAt(page, "tab", "values"), textAt(page, "run", "A").at(0) - 'A',
                            listAt<int64_t>(page, "element"), textAt(page, "verdicts"),
                            listAt<std::string>(page, "claims"), valueAt<int>(page, "exposure")});
  }
  return lesson;
}

}  // namespace

const std::vector<Lesson>& lessons() {
  static const std::vector<Lesson> all = [] {
    std::vector<Lesson> list;
    for (const EmbeddedFile& file : embeddedFiles()) {
      if (file.path.starts_with("resources/lessons/")) list.push_back(readLesson(parseToml(file.text)));
    }
    return list;
  }();
  return all;
}

}  // namespace ulp
