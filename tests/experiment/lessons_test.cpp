#include <QRegularExpression>

#include "engine/cpu/executor.hpp"
#include "engine/experiment/lesson.hpp"
#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

std::string checkPage(const Lesson::Page& page) {
  const std::vector<RunResult> results = inspect(page.experiment, {.keepReference = true});
  std::map<std::string, Tensor> tensors = results[0].setting->problem.inputs;
  tensors["truth"] = results[0].setting->truths[0].value;
  for (size_t run = 0; run < results.size(); ++run) {
    if (!results[run].ran()) return results[run].failure;
    const std::string letter = letterOfRun(run);
    tensors[letter] = results[run].outputs[0];
    if (results[run].outputs.size() > 1) tensors["d" + letter] = results[run].outputs[1];
  }
  const std::string verdicts =
      joined(results, " ", [](const RunResult& result) { return verdictNames[result.verdict]; });
  if (page.verdicts.empty() || !verdicts.starts_with(page.verdicts)) return "the verdicts are " + verdicts;
  for (auto& entry : tensors) entry.second = converted(entry.second, DType::F64);
  for (const std::string& claim : page.claims) {
    const std::vector<double> holds = evaluateFormula(claim, tensors).values();
    if (holds.empty() || std::ranges::count(holds, 1.0) != std::ssize(holds)) return "false: " + claim;
  }
  return "";
}

}  // namespace

class LessonsTest : public QObject {
  Q_OBJECT

 private slots:
  void cleanup() { VERIFY_CLEAN(joined(takeValidationMessages(), "\n")); }

  void everyClaimHolds() {
    QVERIFY(lessons().size() >= 10);
    std::string faults;
    for (const Lesson& lesson : lessons()) {
      for (const Lesson::Page& page : lesson.pages) {
        if (const std::string fault = checkPage(page); !fault.empty())
          faults += fmt::format("{}, page {}: {}\n", lesson.title, &page - lesson.pages.data() + 1, fault);
        QCOMPARE(page.ask.empty(), &page == &lesson.pages.back());
      }
    }
    VERIFY_CLEAN(faults);
  }

  void everyFigureInTheTextIsClaimed() {
    const QRegularExpression figure(R"((?<![\w.])\d[\d.]*(e-?\d+)?(?<!\.))");
    for (const Lesson& lesson : lessons()) {
      for (const Lesson::Page& page : lesson.pages) {
        std::string known = "0 1 " + joined(page.claims);
        for (const auto& entry : page.experiment.parameters) known += " " + entry.second;
        for (const auto& match : figure.globalMatch(QString::fromStdString(page.text)))
          QVERIFY2(QString::fromStdString(known).contains(match.captured()),
                   qPrintable(QString::fromStdString(lesson.title) + ": " + match.captured()));
      }
    }
  }
};

QTEST_GUILESS_MAIN(LessonsTest)
#include "lessons_test.moc"
