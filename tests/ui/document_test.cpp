#include <QMessageBox>

#include "engine/experiment/experiment_file.hpp"
#include "tests/ui/window_fixture.hpp"

using namespace ulp;
using namespace ulp::test;

class DocumentTest : public WindowFixture {
  Q_OBJECT

  static Tensor pairOf(double first, double second) { return {DType::F32, {2}, {first, second}}; }

  bool verdictIs(const char* word) { return session_->fault().message.empty() && text("A verdict").ends_with(word); }

  static void pressLabelled(QWidget* dialog, const QString& label) {
    for (QAbstractButton* button : qobject_cast<QMessageBox*>(dialog)->buttons()) {
      if (button->text().remove('&') == label) return QTest::mouseClick(button, Qt::LeftButton);
    }
  }

 private slots:
  void closingAsksAndSavingReopens() {
    type("x offset value", "7");
    const Experiment work = session_->experiment();
    onDialog([](QWidget* dialog) { press(dialog, QDialogButtonBox::Cancel); });
    shortcut(Qt::Key_Q);
    QVERIFY(window_->isVisible() && window_->isWindowModified());

    onFileDialog(settings_.filePath("work"));
    shortcut(Qt::Key_S);
    QVERIFY(!window_->isWindowModified());
    shortcut(Qt::Key_N);
    QVERIFY(session_->experiment() == startingExperiment());
    drop({settings_.filePath("work.ulpscope")});
    QVERIFY(session_->experiment() == work);
    shortcut(Qt::Key_Q);
    QVERIFY(!window_->isVisible());
  }

  void reopeningAFileAfterSavingShowsWhatWasSaved() {
    onFileDialog(settings_.filePath("again"));
    shortcut(Qt::Key_S);
    type("x offset value", "7");
    const Experiment work = session_->experiment();
    onDialog([](QWidget* dialog) { press(dialog, QDialogButtonBox::Save); });
    drop({settings_.filePath("again.ulpscope")});
    QVERIFY(session_->experiment() == work);
  }

  void aSaveAsksBeforeItOverwritesAnotherWindowsWork() {
    const QString path = settings_.filePath("both.ulpscope");
    const auto offsetIn = [](const QString& file) {
      return std::get<Generator>(openExperiment(file.toStdString()).inputs.at("x").source).offset;
    };
    onFileDialog(path);
    shortcut(Qt::Key_S);
    auto otherSession = std::make_unique<Session>(startingExperiment());
    auto otherWindow = std::make_unique<MainWindow>(*otherSession);
    const auto goToTheOtherWindow = [&] {
      session_.swap(otherSession);
      window_.swap(otherWindow);
      window_->show();
    };
    goToTheOtherWindow();
    drop({path});
    type("x offset value", "7");
    shortcut(Qt::Key_S);

    goToTheOtherWindow();
    type("x offset value", "9");
    onDialog([](QWidget* dialog) { press(dialog, QDialogButtonBox::Cancel); });
    shortcut(Qt::Key_S);
    QVERIFY(offsetIn(path) == 7 && window_->isWindowModified());
    onDialog([](QWidget* dialog) { pressLabelled(dialog, "Overwrite"); });
    shortcut(Qt::Key_S);
    QCOMPARE(offsetIn(path), 9);
    type("x offset value", "10");
    shortcut(Qt::Key_S);  // its own save is no reason to ask
    QCOMPARE(offsetIn(path), 10);

    goToTheOtherWindow();
    onDialog([&](QWidget* dialog) {
      QTest::keyClick(dialog, Qt::Key_Return);
      onFileDialog(settings_.filePath("other.ulpscope"));
    });
    shortcut(Qt::Key_S);
    QVERIFY(offsetIn(path) == 10 && offsetIn(settings_.filePath("other.ulpscope")) == 7);
  }

  void aSaveAsksAboutTheNameThatItCompletes() {
    writeBytes(settings_.filePath("run.2.ulpscope"), "other work");
    onDialog([&](QWidget* dialog) {
      auto* name = dialog->findChild<QLineEdit*>("fileNameEdit");
      name->setText(settings_.filePath("run.2"));
      QTest::keyClick(name, Qt::Key_Return);
      onDialog([](QWidget* question) { press(question, QDialogButtonBox::Cancel); });
    });
    shortcut(Qt::Key_S);
    QCOMPARE(bytesIn(settings_.filePath("run.2.ulpscope")), "other work");
  }

  void aRewrittenFileIsNoStepToUndo() {
    drop({saved("x.npy", pairOf(3, 3)), saved("y.npy", pairOf(0.5, 0.5))});
    type("axis", "0");
    QVERIFY(verdictIs("rounding"));
    const int steps = session_->history().count();
    const auto output = [&] {
      return std::get<Tensor>(session_->experiment().runs[0].recorded()->outputs.at("y").source);
    };

    saved("y.npy", pairOf(0.25, 0.75));
    QTRY_VERIFY(verdictIs("wrong"));
    QCOMPARE(session_->history().count(), steps);
    const Tensor fresh = output();
    shortcut(Qt::Key_Z);
    QVERIFY(session_->experiment().axes == "-1" && verdictIs("wrong"));
    QVERIFY(output() == fresh);  // the same storage, so the history holds no version of its own
  }

  void aFileThatChangedWhileUndoneIsReadAgain() {
    drop({saved("x.npy", pairOf(3, 3)), saved("y.npy", pairOf(0.5, 0.5))});
    shortcut(Qt::Key_Z);
    saved("y.npy", Tensor(DType::F32, {1, 2}, {0.25, 0.75}));
    QTest::keyClick(window_.get(), Qt::Key_Y, Qt::ControlModifier);
    VERIFY_HAS(text("explanation"), "y.npy has changed");
    QTRY_VERIFY(verdictIs("wrong"));

    // Nor does an edit bring back the verdict on a file that can no longer be read.
    QFile::resize(settings_.filePath("y.npy"), 130);
    QTRY_VERIFY(text("explanation").find("truncated") != std::string::npos);
    type("axis", "0");
    QTRY_VERIFY(text("explanation").find("truncated") != std::string::npos);
  }

  void aFileIsFoundAgainInAFolderMadeAnew() {
    QDir(settings_.path()).mkpath("build/out");
    drop({saved("x.npy", pairOf(3, 3)), saved("build/out/y.npy", pairOf(0.5, 0.5))});
    QDir(settings_.filePath("build")).removeRecursively();
    QTRY_VERIFY(text("explanation").find("y.npy is gone") != std::string::npos);
    QDir(settings_.path()).mkpath("build/out");
    saved("build/out/y.npy", pairOf(0.25, 0.75));
    QTRY_VERIFY(verdictIs("wrong"));
  }

  void openingAnExperimentKeepsItsTensors() {
    drop({saved("x.npy", pairOf(3, 3)), saved("y.npy", pairOf(0.5, 0.5))});
    onFileDialog(settings_.filePath("kept.ulpscope"));
    shortcut(Qt::Key_S);
    shortcut(Qt::Key_N);
    saved("y.npy", Tensor(DType::F32, {1, 2}, {0.25, 0.75}));
    drop({settings_.filePath("kept.ulpscope")});
    QTest::qWait(400);  // several polls
    QVERIFY(verdictIs("rounding") && !window_->isWindowModified());
  }

  void aCarriedOpOutlastsReloadingTheUsersOwn() {
    const auto opTimes = [](int factor) {
      return fmt::format("summary = \"scaled\"\n[[recipe]]\nname = \"stable\"\nsteps = \"y = {} * x\"\n", factor);
    };
    const std::string path = settings_.filePath("theirs.ulpscope").toStdString();
    saveExperiment(path, {.op = {"scaled", Catalog().carrying("scaled", opTimes(2))},
                          .inputs = {{"x", typedInput("[5]")}},
                          .runs = {{}}});
    drop({path.c_str()});
    QVERIFY(!find("hidden ops")->isVisible());

    const QTemporaryDir ops;
    qputenv("ULPSCOPE_OPS", ops.path().toUtf8());
    writeBytes(ops.filePath("scaled.toml"), QByteArray::fromStdString(opTimes(3)));
    QTest::keyClick(window_.get(), Qt::Key_F5);
    settle();
    QCOMPARE(Catalog::current().find("scaled")->ownText, opTimes(3));
    QVERIFY(find("hidden ops")->isVisible());
    VERIFY_HAS(text("hidden ops"), "Using the scaled saved in this experiment");
    QCOMPARE(shown("values run").values(), std::vector{10.0});
    QFile::remove(path.c_str());
    shortcut(Qt::Key_S);
    QCOMPARE(openExperiment(path).op->ownText, opTimes(2));
  }

  void aViewCallsItsInputByName() {
    choose("op", "add");
    session_->edit("values", [](Experiment& experiment) { setInput(experiment, "a", typedInput("[[1, 2], [3, 4]]")); });
    click("a more");
    type("a view", "transpose(a)");
    choose("op", "softmax");  // which calls it x
    QCOMPARE(shown("values input").values(), std::vector<double>({1, 3, 2, 4}));
  }

  void indicesAreExportedInTheirOwnType() {
    session_->replace(
        experimentOf("take_along_axis", {{"x", "normal(2,256)"}, {"indices", dataPath("u8.npy").toStdString()}}));
    settle();
    shortcut(Qt::Key_0);
    QTest::keyClick(window_.get(), Qt::Key_F, Qt::AltModifier);
    QTest::keyClick(QApplication::activePopupWidget(), Qt::Key_T);
    onFileDialog(settings_.filePath("indices.npy"));
    QTest::keyClick(QApplication::activePopupWidget(), Qt::Key_Return);
    QCOMPARE(bytesIn(settings_.filePath("indices.npy")), bytesIn(dataPath("u8.npy")));
  }

  void lessonsLeaveTheUsersWorkAlone() {
    find<QMenu>("lessons")->actions()[0]->trigger();
    onFileDialog(settings_.filePath("mine"));
    shortcut(Qt::Key_S);
    QVERIFY(window_->windowTitle().contains("mine"));
    click("lesson next");
    QVERIFY(!window_->windowTitle().contains("mine"));
    drop({saved("x.npy", Tensor(DType::F32, {2}, {1, 2}))});
    QVERIFY(!find("lesson next")->isVisible() && window_->isWindowModified());
  }

  void anOutsideGradientWaitsForItsOwnDy() {
    drop({saved("x.npy", Tensor(DType::F32, {2}, {3, 3})), saved("dx.npy", Tensor(DType::F32, {2}, {0.25, -0.25}))});
    VERIFY_HAS(text("A fault"), "needs the input dy");
    drop({saved("dy.npy", Tensor(DType::F32, {2}, {1, 0}))});
    VERIFY_HAS(text("A verdict"), "rounding");
  }

  void typedValuesComeBackUnrounded() {
    session_->edit("values",
                   [](Experiment& experiment) { setInput(experiment, "x", typedInput("[0.12345678, 1e5]")); });
    settle();
    onDialog([](QWidget* dialog) { press(dialog, QDialogButtonBox::Ok); });
    choose("x source", "values…");
    QCOMPARE(std::get<Tensor>(session_->experiment().inputs.at("x").source).values(), std::vector({0.12345678, 1e5}));
  }

  void aFailedSaveKeepsTheWindowOpen() {
    QDir(settings_.path()).mkdir("gone");
    onFileDialog(settings_.filePath("gone/work.ulpscope"));
    shortcut(Qt::Key_S);
    QDir(settings_.filePath("gone")).removeRecursively();
    type("x offset value", "7");
    std::string warning;
    onDialog([&](QWidget* question) {
      press(question, QDialogButtonBox::Save);
      onDialog([&](QWidget* box) {
        warning = box->property("text").toString().toStdString();
        press(box, QDialogButtonBox::Ok);
      });
    });
    shortcut(Qt::Key_Q);
    VERIFY_HAS(warning, "No such file");
    QVERIFY(window_->isVisible() && window_->isWindowModified());
  }

  void unsavedWorkSurvivesACrash() {
    type("x offset value", "9");
    const Experiment work = session_->experiment();
    const QDir unsaved(QStandardPaths::writableLocation(QStandardPaths::AppLocalDataLocation) + "/unsaved");
    QTRY_COMPARE(unsaved.entryList({"*.ulpscope"}).size(), 1);
    QVERIFY(Recovery::orphan().isEmpty());  // its program still runs
    QFile::copy(unsaved.entryInfoList({"*.ulpscope"})[0].filePath(), unsaved.filePath("crashed.ulpscope"));

    window_.reset();
    session_->replace(startingExperiment());
    window_ = std::make_unique<MainWindow>(*session_);
    onDialog([](QWidget* dialog) { press(dialog, QDialogButtonBox::Open); });
    window_->document().offerRecovery();
    QVERIFY(session_->experiment() == work && window_->isWindowModified());
  }

  void aFileOfManyTensorsGetsAPicker() {
    onDialog([](QWidget* dialog) {
      auto* box = dialog->findChild<QComboBox*>("tensor for x");
      QTest::keyClick(box, Qt::Key_End);
      press(dialog, QDialogButtonBox::Ok);
    });
    drop({dataPath("model.safetensors")});
    QCOMPARE(shown("values input").at(1), -2.25);
  }

  void aKernelsFilesAreNotMixedWithAnotherOps() {
    const Tensor x(DType::F32, {1, 2}, {0, 0});
    drop({saved("q.npy", x), saved("k.npy", x), saved("v.npy", x)});
    onDialog([](QWidget* dialog) {
      QTest::keyClicks(dialog->findChild<QComboBox*>("op for tensors"), "sigmoid");
      press(dialog, QDialogButtonBox::Ok);
    });
    drop({saved("x.npy", x), saved("out.npy", Tensor(DType::F32, {1, 2}, {0.5, 0.5}))});
    QCOMPARE(session_->experiment().op->name, "sigmoid");
    VERIFY_HAS(text("A verdict"), "rounding");
  }

  void rawBytesAreAskedAbout() {
    writeBytes(settings_.filePath("dump.bin"), QByteArray("\x00\x3E\x80\xC0", 4));
    onDialog([](QWidget* dialog) {
      QTest::keyClicks(dialog->findChild<QLineEdit*>(), "f16[2]");
      press(dialog, QDialogButtonBox::Ok);
    });
    drop({settings_.filePath("dump.bin")});
    QCOMPARE(shown("values input").values(), std::vector({1.5, -2.25}));
  }

  void aStormOfEditsEndsOnTheLastOne() {
    type("x shape", "300 x 700");
    QWidget* slider = find("x offset");
    for (int edit = 0; edit < 150; ++edit) {
      QTest::keyClick(slider, edit % 3 == 0 ? Qt::Key_Left : Qt::Key_Right);
      if (edit % 10 == 0) openTab(edit / 10 % 7);
      QCoreApplication::processEvents();
    }
    settle();
    QVERIFY(session_->snapshot()->experiment == session_->experiment());
    QCOMPARE(text("x offset value"), "6.5");
  }

  void closingInMidRunStopsTheWork() {
    choose("op", "matmul");
    session_->edit("size", [](Experiment& experiment) {
      std::get<Generator>(experiment.inputs["a"].source).shape = Shape{3000, 3000};
    });
    QTest::qWait(300);
    QVERIFY(session_->busy());
    window_.reset();
    session_.reset();
    QVERIFY(!LatestJob::anyPending());
  }
};

QTEST_MAIN(DocumentTest)
#include "document_test.moc"
