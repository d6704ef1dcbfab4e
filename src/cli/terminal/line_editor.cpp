#include "cli/terminal/line_editor.h"

#include <cerrno>
#include <cstdio>
#include <new>
#include <string_view>

#include "base/os/terminal.h"
#include "base/strings/utf8.h"

namespace qwick::cli {
namespace {

constexpr int kHistoryLength = 1000;

const wchar_t* prompt(EditLine* /*editor*/) { return L"> "; }

void announce_pastes(bool wanted) {
  if (LineEditor::console().is_capable()) LineEditor::console().write(wanted ? "\x1b[?2004h" : "\x1b[?2004l");
}

// Runs when the terminal announces a paste, and takes everything up to its end as text and not as keys.
unsigned char insert_paste(EditLine* editor, wint_t /*key*/) {
  constexpr std::wstring_view kEnd = L"\x1b[201~";
  std::wstring pasted;
  wchar_t previous = 0;
  for (wchar_t key = 0; !pasted.ends_with(kEnd); previous = key) {
    if (el_wgetc(editor, &key) != 1) return CC_REFRESH;
    if (key != L'\n' || previous != L'\r') pasted += key == L'\r' ? L'\n' : key;
  }
  pasted.resize(pasted.size() - kEnd.size());
  el_winsertstr(editor, pasted.c_str());
  return CC_REFRESH;
}

void take_terminal(EditLine* editor) {
  el_wset(editor, EL_PREP_TERM, 1);
  // Ctrl-Z is read as a key. As a signal it would stop `make chat` first, and the shell would take the terminal back
  // before libedit had restored it.
  read_suspend_key_as_input();
  announce_pastes(true);
}

void release_terminal(EditLine* editor) {
  announce_pastes(false);
  el_wset(editor, EL_PREP_TERM, 0);
}

unsigned char suspend(EditLine* editor, wint_t /*key*/) {
  release_terminal(editor);
  suspend_job();
  take_terminal(editor);
  return CC_REDISPLAY;
}

}  // namespace

const Console& LineEditor::console() { return standard_output().is_terminal() ? standard_output() : standard_error(); }

LineEditor::LineEditor() : history_(history_winit(), history_wend), editor_(nullptr, el_end) {
  use_utf8_locale();  // libedit decodes keys by the locale.
  editor_.reset(el_init("qwick", stdin, standard_output().is_terminal() ? stdout : stderr, stderr));
  if (!editor_ || !history_) throw std::bad_alloc();
  HistEventW event;
  history_w(history_.get(), &event, H_SETSIZE, kHistoryLength);
  history_w(history_.get(), &event, H_SETUNIQUE, 1);

  EditLine* editor = editor_.get();
  el_wset(editor, EL_EDITOR, L"emacs");
  el_wset(editor, EL_SIGNAL, 1);
  el_wset(editor, EL_PROMPT, prompt);
  el_wset(editor, EL_HIST, history_w, history_.get());
  el_wset(editor, EL_ADDFN, L"insert-paste", L"Insert pasted text", insert_paste);
  el_wset(editor, EL_BIND, L"\\e[200~", L"insert-paste", nullptr);
  el_wset(editor, EL_ADDFN, L"suspend", L"Suspend the chat", suspend);
  el_wset(editor, EL_BIND, L"^Z", L"suspend", nullptr);
  // Keys that people expect from readline, and libedit leaves unbound or binds otherwise.
  el_wset(editor, EL_BIND, L"^W", L"ed-delete-prev-word", nullptr);
  el_wset(editor, EL_BIND, L"^R", L"em-inc-search-prev", nullptr);
  el_wset(editor, EL_BIND, L"\\e[3~", L"ed-delete-next-char", nullptr);
  el_wset(editor, EL_BIND, L"\\e[1~", L"ed-move-to-beg", nullptr);
  el_wset(editor, EL_BIND, L"\\e[4~", L"ed-move-to-end", nullptr);
  el_wset(editor, EL_BIND, L"\\e[1;5D", L"ed-prev-word", nullptr);
  el_wset(editor, EL_BIND, L"\\e[1;5C", L"em-next-word", nullptr);
}

std::optional<std::string> LineEditor::read() {
  el_resize(editor_.get());  // the window may have changed during a reply
  take_terminal(editor_.get());
  int count = 0;
  const wchar_t* typed = el_wgets(editor_.get(), &count);
  const bool was_interrupted = count < 0 && errno == EINTR;
  release_terminal(editor_.get());
  if (typed == nullptr) {
    console().write("\n");
    return was_interrupted ? std::optional<std::string>("") : std::nullopt;
  }

  std::wstring line(typed, count);
  if (line.ends_with(L'\n')) line.pop_back();
  HistEventW event;
  if (!line.empty()) history_w(history_.get(), &event, H_ENTER, line.c_str());
  std::string text;
  for (const wchar_t character : line) append_utf8(text, character);
  return text;
}

}  // namespace qwick::cli
