# Run by check.py, which supplies the PG* variables. It does what a Rails application's db tasks and models do.
require "active_record"
require "stringio"

def same(got, want)
  raise "got #{got.inspect}, want #{want.inspect}" unless got == want
end

def raises(error)
  yield
  raise "#{error} was not raised"
rescue error
end

def db = ActiveRecord::Base.connection

def dumped_schema = ActiveRecord::SchemaDumper.dump(db, StringIO.new).string

class CreateLibrary < ActiveRecord::Migration[6.1]
  def change
    create_table :authors, comment: "who wrote" do |t|
      t.string :name, null: false, limit: 40, index: { unique: true }
      t.integer :books_count, default: 0
      t.timestamps
    end
    create_table :books do |t|
      t.references :author, foreign_key: { on_delete: :cascade }
      t.text :title
      t.decimal :price, precision: 6, scale: 2
      t.string :tags, array: true, default: []
      t.jsonb :details, default: {}
      t.interval :loan
      t.binary :cover
      t.integer :lock_version, default: 0
      t.check_constraint "price > 0", name: "is_not_free"
    end
    add_index :books, "lower(title)", where: "price > 5", name: "dear_titles"
    add_column :books, :sold, :boolean, default: false, null: false
    rename_column :books, :sold, :is_sold
  end
end

class Author < ActiveRecord::Base
  has_many :books
end

class Book < ActiveRecord::Base
  attribute :loan, :interval
  belongs_to :author, counter_cache: true
end

ActiveRecord::Migration.verbose = false
config = { adapter: "postgresql", database: ENV.fetch("CHECK_SCHEMA"), encoding: "unicode" }
config = ActiveRecord::DatabaseConfigurations::HashConfig.new("test", "primary", config)
tasks = ActiveRecord::Tasks::PostgreSQLDatabaseTasks.new(config)
tasks.create
raises(ActiveRecord::DatabaseAlreadyExists) { tasks.create }
ActiveRecord::Base.establish_connection(config)
ActiveRecord::Migrator.new(:up, [CreateLibrary.new("CreateLibrary", 1)], db.schema_migration).migrate
same db.tables.sort, %w[ar_internal_metadata authors books schema_migrations]

ada = Author.create!(name: "Ada")
values = { title: "Tides", price: 12.5, tags: ["a,b", "é"], details: { "pages" => 90 }, loan: 3.days, cover: "\0\xff".b }
book = ada.books.create!(values)
same Book.find(book.id).slice(*values.keys), values.stringify_keys
Book.insert_all([{ author_id: ada.id, title: "Weirs", price: 4 }])
Book.upsert_all([{ id: book.id, author_id: ada.id, title: "Tides", price: 13 }])
same Author.joins(:books).group(:name).sum(:price), { "Ada" => 17 }
same Author.eager_load(:books).order("books.title").first.books.map(&:title), %w[Tides Weirs]
same Book.where("details @> ?", { pages: 90 }.to_json).pluck(:title), ["Tides"]

raises(ActiveRecord::RecordNotUnique) { Author.create!(name: "Ada") }
raises(ActiveRecord::InvalidForeignKey) { Book.insert({ author_id: 99 }) }
Book.find(book.id).update!(is_sold: true)
raises(ActiveRecord::StaleObjectError) { book.update!(title: "Lost") }
ada.reload.with_lock do
  ada.update!(name: "Ada L.")
  Book.transaction(requires_new: true) { Book.delete_all && raise(ActiveRecord::Rollback) }
end
same [Author.pick(:name, :books_count), Book.count], [["Ada L.", 1], 2]

db.insert_fixtures_set({ "books" => [{ "id" => 7, "author_id" => 5 }], "authors" => [
  { "id" => 5, "name" => "Bo", "created_at" => Time.at(0), "updated_at" => Time.at(0) }
] }, %w[books authors])
db.reset_pk_sequence!("books")
same [Book.find(7).author.name, Book.create!(author_id: 5).id], ["Bo", 8]

schema = dumped_schema
%w[dear_titles is_not_free is_sold on_delete].each { |part| same [part, schema.include?(part)], [part, true] }
tasks.purge
same db.tables, []
eval(schema)
same dumped_schema, schema
db.truncate_tables("authors", "books")
tasks.drop
puts "passed"
