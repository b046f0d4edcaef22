from django.conf import settings
from django.db import models


class Tag(models.Model):
    name = models.SlugField(unique=True)


class Book(models.Model):
    title = models.CharField(max_length=80, db_index=True, db_comment="as printed")
    price = models.DecimalField(max_digits=6, decimal_places=2)
    copies = models.PositiveIntegerField(db_default=1)
    details = models.JSONField(default=dict)
    added = models.DateTimeField(auto_now_add=True)
    loan = models.DurationField(null=True)
    reader = models.ForeignKey(settings.AUTH_USER_MODEL, null=True, on_delete=models.SET_NULL)
    tags = models.ManyToManyField(Tag)

    class Meta:
        constraints = [
            models.CheckConstraint(name="book_is_not_free", condition=models.Q(price__gt=0)),
            models.UniqueConstraint(models.functions.Lower("title"), name="book_title_once"),
        ]
