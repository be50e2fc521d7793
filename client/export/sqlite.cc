#include "fovea/export/sqlite.h"

#include <fmt/format.h>
#include <sqlite3.h>

#include <cerrno>
#include <utility>

#include "fovea/export/folders.h"
#include "fovea/export/output.h"

namespace fovea::exports {
namespace {

constexpr int kLockPatienceMs = 3000;

// Values are not copied: each outlives its statement.
struct Binder {
  sqlite3_stmt* statement;
  int index;

  int operator()(std::nullptr_t) const { return sqlite3_bind_null(statement, index); }
  int operator()(int64_t value) const { return sqlite3_bind_int64(statement, index, value); }
  int operator()(double value) const { return sqlite3_bind_double(statement, index, value); }
  int operator()(std::string_view text) const {
    return sqlite3_bind_text64(statement, index, text.data(), text.size(), nullptr, SQLITE_UTF8);
  }
  int operator()(std::span<const std::byte> blob) const {
    if (blob.empty()) return sqlite3_bind_zeroblob(statement, index, 0);
    return sqlite3_bind_blob64(statement, index, blob.data(), blob.size(), nullptr);
  }
};

}  // namespace

bool Sqlite::Record::IsNull(int column) const {
  return sqlite3_column_type(statement_, column) == SQLITE_NULL;
}

int64_t Sqlite::Record::Integer(int column) const {
  return sqlite3_column_int64(statement_, column);
}

double Sqlite::Record::Real(int column) const { return sqlite3_column_double(statement_, column); }

std::string_view Sqlite::Record::Text(int column) const {
  const std::span<const std::byte> bytes = Blob(column);
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::span<const std::byte> Sqlite::Record::Blob(int column) const {
  const auto* bytes = static_cast<const std::byte*>(sqlite3_column_blob(statement_, column));
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

Sqlite::Sqlite(std::filesystem::path file)
    : file_(std::move(file)), connection_(nullptr, sqlite3_close) {
  sqlite3* connection = nullptr;
  // A relative path could begin with "file:", and be taken for a URI.
  const int status = sqlite3_open(absolute(file_).c_str(), &connection);
  connection_.reset(connection);
  Check(status);
  sqlite3_busy_timeout(connection, kLockPatienceMs);
}

void Sqlite::Execute(const char* sql) {
  Check(sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr));
}

void Sqlite::Run(std::string_view sql, const Values& values,
                 const std::function<void(const Record&)>& visit) const {
  const Statement statement = Prepare(sql, values);
  while (Step(statement)) visit(Record(statement.get()));
}

std::vector<int64_t> Sqlite::Row(std::string_view sql, const Values& values) const {
  const Statement statement = Prepare(sql, values);
  std::vector<int64_t> row;
  if (!Step(statement)) return row;
  row.resize(sqlite3_column_count(statement.get()));
  for (int i = 0; i < std::ssize(row); ++i) row[i] = sqlite3_column_int64(statement.get(), i);
  return row;
}

std::optional<int64_t> Sqlite::Integer(std::string_view sql, const Values& values) const {
  const std::vector<int64_t> row = Row(sql, values);
  return row.empty() ? std::nullopt : std::optional(row[0]);
}

std::string Sqlite::Bytes(std::string_view sql, const Values& values) const {
  const Statement statement = Prepare(sql, values);
  if (!Step(statement)) return {};
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement.get(), 0));
  return {bytes, bytes + sqlite3_column_bytes(statement.get(), 0)};
}

void Sqlite::Transact(const std::function<void()>& change) {
  Execute("BEGIN IMMEDIATE");
  try {
    LearnSchema();
    change();
    Execute("COMMIT");
  } catch (...) {
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

bool Sqlite::Has(std::string_view table, std::string_view column) const {
  const auto found = columns_.find(table);
  return found != columns_.end() && found->second.contains(column);
}

int64_t Sqlite::Insert(std::string_view table, std::initializer_list<Field> fields) {
  std::vector<std::string_view> columns;
  Values values;
  for (const Field& field : fields) {
    if (!Has(table, field.column)) continue;
    columns.push_back(field.column);
    values.push_back(field.value);
  }
  const std::vector<char> marks(values.size(), '?');
  Step(Prepare(fmt::format("INSERT INTO {} ({}) VALUES ({})", table, fmt::join(columns, ","),
                           fmt::join(marks, ",")),
               values));
  return sqlite3_last_insert_rowid(connection_.get());
}

Sqlite::Statement Sqlite::Prepare(std::string_view sql, const Values& values) const {
  sqlite3_stmt* prepared = nullptr;
  Check(sqlite3_prepare_v2(connection_.get(), sql.data(), static_cast<int>(sql.size()), &prepared,
                           nullptr));
  Statement statement(prepared, sqlite3_finalize);
  int index = 0;
  for (const Value& value : values) Check(std::visit(Binder{prepared, ++index}, value));
  return statement;
}

bool Sqlite::Step(const Statement& statement) const {
  const int status = sqlite3_step(statement.get());
  if (status != SQLITE_ROW && status != SQLITE_DONE) Check(status);
  return status == SQLITE_ROW;
}

void Sqlite::LearnSchema() {
  const std::optional<int64_t> version = Integer("PRAGMA schema_version");
  if (version == std::exchange(schema_version_, version)) return;
  columns_.clear();
  const Statement statement = Prepare(
      "SELECT t.name, lower(c.name) FROM sqlite_master t, pragma_table_info(t.name) c "
      "WHERE t.type = 'table'",
      {});
  const auto text = [&](int column) {
    return reinterpret_cast<const char*>(sqlite3_column_text(statement.get(), column));
  };
  while (Step(statement)) columns_[text(0)].insert(text(1));
}

void Sqlite::Check(int status) const {
  if (status == SQLITE_OK) return;
  std::string cause = sqlite3_errmsg(connection_.get());
  const int error_number = sqlite3_system_errno(connection_.get());
  if (status == SQLITE_BUSY) cause += "; close the program that is using it";
  if (status == SQLITE_FULL) cause = CauseOf(ENOSPC);
  if ((status == SQLITE_IOERR || status == SQLITE_CANTOPEN) && error_number != 0) {
    cause += ": " + CauseOf(error_number);
  }
  throw OutputError(fmt::format("cannot add to {}: {}", file_.string(), cause));
}

}  // namespace fovea::exports
