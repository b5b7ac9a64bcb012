"""The pages of one cluster."""

from __future__ import annotations

from django.urls import path, re_path

from webapp.clusters import views as clusters
from webapp.explorer import views

app_name = "explorer"
urlpatterns = [
    path("", views.front, name="cluster"),
    path("cluster", views.cluster),
    path("chart", clusters.chart),
    path("history", clusters.history),
    path("first-fix", views.first_fix),
    # A name from a file can hold any character, line breaks included.
    re_path(r"^pods/(?P<key>[\s\S]+)\Z", views.pod, name="pod"),
    re_path(r"^nodes/(?P<name>[\s\S]+)\Z", views.node, name="node"),
]
