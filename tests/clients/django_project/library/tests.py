import os
from datetime import timedelta
from decimal import Decimal

from django.contrib.auth import authenticate
from django.contrib.auth.models import User
from django.db import IntegrityError, connection, transaction
from django.db.models import Count, F, Sum, Window
from django.db.models.functions import Rank, TruncYear
from django.test import TestCase, TransactionTestCase

from .models import Book, Tag


class InTransactions(TestCase):
    @classmethod
    def setUpTestData(cls) -> None:
        cls.ada = User.objects.create_user("ada", password="secret")
        Book.objects.create(title="Tides", price=12, details={"pages": 90}, reader=cls.ada, loan=timedelta(days=3))
        Book.objects.create(title="Weirs", price=Decimal("7.50")).tags.add(Tag.objects.create(name="water"))

    def test_it_has_a_database_of_its_own(self) -> None:
        with connection.cursor() as cursor:
            cursor.execute("SELECT current_database()")
            self.assertEqual(cursor.fetchone(), (os.environ["CHECK_SCHEMA"],))

    def test_logging_in(self) -> None:
        self.assertEqual(authenticate(username="ada", password="secret"), self.ada)
        self.assertTrue(self.client.login(username="ada", password="secret"))

    def test_queries(self) -> None:
        self.assertEqual(Book.objects.get(details__pages__gt=50, title__istartswith="ti").loan, timedelta(days=3))
        self.assertEqual(Book.objects.filter(tags__name="water").get().copies, 1)
        years = Book.objects.values(year=TruncYear("added")).annotate(n=Count("id"), total=Sum("price"))
        self.assertEqual([(it["n"], it["total"]) for it in years], [(2, Decimal("19.50"))])
        ranked = Book.objects.annotate(rank=Window(Rank(), order_by="price")).filter(rank=1)
        self.assertEqual([book.title for book in ranked.iterator()], ["Weirs"])

    def test_writes(self) -> None:
        Book.objects.select_for_update().get(title="Tides")
        Book.objects.update(price=F("price") * 2)
        Tag.objects.bulk_create([Tag(name="water"), Tag(name="sky")], ignore_conflicts=True)
        self.ada.delete()
        self.assertEqual((Tag.objects.count(), Book.objects.get(price=24).reader), (2, None))

    def test_constraints(self) -> None:
        for title, price in (("TIDES", 1), ("Locks", 0)):
            with self.assertRaises(IntegrityError), transaction.atomic():
                Book.objects.create(title=title, price=price)

    def test_introspection(self) -> None:
        with connection.cursor() as cursor:
            found = connection.introspection.get_constraints(cursor, "library_book")
        self.assertTrue(found["book_is_not_free"]["check"] and found["book_title_once"]["unique"])


class WithCommits(TransactionTestCase):
    reset_sequences = True

    def test_a_foreign_key_is_checked_at_the_commit(self) -> None:
        with self.assertRaises(IntegrityError), transaction.atomic():
            self.assertEqual(Book.objects.create(title="Tides", price=1, reader_id=99).id, 1)

    def test_a_materialized_view_follows_the_models(self) -> None:
        with connection.cursor() as cursor:
            cursor.execute("CREATE MATERIALIZED VIEW worth AS SELECT sum(price) FROM library_book")
            self.assertEqual(Book.objects.create(title="Tides", price=3).id, 1)
            cursor.execute("REFRESH MATERIALIZED VIEW worth")
            cursor.execute("TABLE worth")
            self.assertEqual(cursor.fetchone(), (3,))
