#include "engine/io/archive.hpp"
#include "engine/trace/trace_file.hpp"
#include "tests/ui/window_fixture.hpp"
#include "ui/plots/timeline.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

/// A linear layer, a softmax, a variance that cancels at node 7, an ELU, and their backward pass.
QString savedTrace() { return dataPath("trace_format_1.ulpscope"); }

}  // namespace

/// A model's trace, and a file of many tensors.
class TraceTest : public WindowFixture {
  Q_OBJECT

  void open(const QString& path) {
    drop({path});
    rest();
    settle();
  }

  QString dump() {
    const QString path = settings_.filePath("dump.safetensors");
    std::map<std::string, Tensor> tensors;
    for (int layer = 0; layer < 4; ++layer)
      tensors[fmt::format("model.layers.{}.<b>act", layer)] =
          Tensor(DType::F32, {2}, {-1024.0 * layer, layer == 2 ? notANumber : 1});
    writeSafetensors(path.toStdString(), tensors, {});
    return path;
  }

 private slots:
  void aTraceOfFormatOneOpensWhole() {
    const Trace trace = openTrace(savedTrace().toStdString());
    QCOMPARE(trace.nodes.size(), 23);
    QCOMPARE(trace.firstProblem(), 7);
    QCOMPARE(trace.nodes[1].label(), "0.1: _softmax");
    QCOMPARE(trace.nodes.back().label(), "0.0: sum (backward)");
    QVERIFY(trace.nodes[7].drift > 0.1 && !trace.nodes[8].verdict);
    for (const Trace::Node& node : trace.nodes)
      QCOMPARE(resultOf(std::get<Experiment>(node.contents)).verdict, node.verdict.value_or(Verdict::Rounding));
  }

  void itOpensAtTheFirstProblemAndAClickOpensAnother() {
    open(savedTrace());
    VERIFY_HAS(text("node words"), "1: sub");
    VERIFY_HAS(text("node words"), "amplifies the drift");
    QCOMPARE(session_->experiment().op->name, "sub");
    click("timeline", find<Timeline>("timeline")->placeOf(1));
    QCOMPARE(session_->experiment().op->name, "softmax");
    const auto& runs = session_->snapshot()->runs;
    QVERIFY(runs[0].result.run.recorded() != nullptr && runs[1].result.program != nullptr);
    QTest::keyClick(find("timeline"), Qt::Key_Left);
    settle();
    QCOMPARE(session_->experiment().op->name, "matmul_sum");
    shortcut(Qt::Key_L);
    VERIFY_HAS(text("node words"), "0.0: addmm");
    click("first problem");
    QCOMPARE(session_->experiment().op->name, "sub");
    click("close trace");
    QVERIFY(!find("timeline")->isVisible());
    shortcut(Qt::Key_L);
  }

  void aClickDropsNoUnsavedWork() {
    open(savedTrace());
    choose("op", "softmax");
    const Experiment edited = session_->experiment();
    onDialog([](QWidget* dialog) { press(dialog, QDialogButtonBox::Cancel); });
    click("timeline", find<Timeline>("timeline")->placeOf(0));
    QVERIFY(session_->experiment() == edited);
  }

  void aDumpListsItsFiguresAndAClickLoadsATensor() {
    open(dump());
    VERIFY_HAS(text("node words"), "model.layers.2: <b>act, f32 [2], from -2048 to -2048, 1 NaN");
    click("list nodes");
    const auto* table = find<QTableWidget>("nodes");
    QCOMPARE(table->item(3, 4)->text(), "-3072");
    QCOMPARE(table->item(2, 6)->text(), "1 NaN");
    QCOMPARE(table->item(1, 7)->text(), "64x");
    clickCell("nodes", 1, 0);
    QCOMPARE(session_->snapshot()->runs[0].result.setting->problem.first().values(), std::vector<double>({-1024, 1}));
  }

  void spansLeaveOutWhatAllModulesShare() {
    Trace trace;
    for (const char* module :
         {"net.embed", "net.layers.0.mlp", "net.layers.0.mlp.2", "net.layers.0", "net.layers.1.mlp", ""})
      trace.nodes.push_back({module});
    QCOMPARE(joined(spansOf(trace, 2), "; ",
                    [](const Span& span) {
                      return fmt::format("{} {} {}+{}", span.depth, span.name, span.first, span.count);
                    }),
             "0 embed 0+1; 0 layers.0 1+3; 0 layers.1 4+1; 1 mlp 1+2; 1 mlp 4+1");
  }
};

QTEST_MAIN(TraceTest)
#include "trace_test.moc"
