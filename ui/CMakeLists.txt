find_package(Qt6 REQUIRED COMPONENTS Widgets PrintSupport Svg GLOBAL)
find_package(QCustomPlotQt6 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.hpp)
add_library(ui STATIC ${sources})
set_target_properties(ui PROPERTIES AUTOMOC ON)
target_compile_options(ui PRIVATE -O1)
target_link_libraries(ui PUBLIC engine Qt6::Widgets PRIVATE QCustomPlotQt6::QCustomPlotQt6 Qt6::PrintSupport Qt6::Svg)
target_precompile_headers(ui PRIVATE <QBoxLayout> <QComboBox> <QLabel> <QLineEdit> <QPainter> <QPushButton> <QTableWidget> <QToolButton> <QUndoStack>
                          <filesystem> <fmt/core.h> <span> <stop_token>)

file(GLOB manual CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md ${PROJECT_SOURCE_DIR}/docs/cancellation.png
     ${PROJECT_SOURCE_DIR}/docs/steps.png ${PROJECT_SOURCE_DIR}/docs/trace.png)
qt_add_resources(ui manual PREFIX / BASE ${PROJECT_SOURCE_DIR} FILES ${manual})
