// SPDX-License-Identifier: BSD-2-Clause
#include "target/names_lookup.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "target/names_file.h"
#include "target/names_index.h"

/* Runtimes call the container that holds a pod's namespaces "POD", or nothing. */
#define SANDBOX_NAME "pause"

struct search {
	struct lookup *lookup;
	const char *root;
	const char *id;
	struct file_path home; /* of the rootless owner, with the root before it; or empty */
	struct label *label;
};

static bool is_text(const char *text, const char *expected)
{
	return text && strcmp(text, expected) == 0;
}

/* Not getpwuid(), which may ask a daemon or the network and block. */
static struct file_path home_of(const char *root, unsigned int user)
{
	struct file_path home = {""};
	char *text, *rest, *line;

	if (!user ||
	    file_read(file_path("%s/etc/passwd", root).text, NAMES_MAX_FILE_SIZE, &text, NULL))
		return home;
	for (rest = text; !home.text[0] && (line = strsep(&rest, "\r\n"));) {
		enum {
			UID = 2,
			HOME = 5,
			FIELDS
		};
		char *fields[FIELDS];

		for (size_t i = 0; i < FIELDS; i++)
			fields[i] = strsep(&line, ":");
		if (fields[HOME] && strtoul(fields[UID], NULL, 10) == user)
			home = file_path("%s%s", root, fields[HOME]);
	}
	free(text);
	return home;
}

/* The kubelet's labels, which Docker keeps as labels and CRI-O as annotations. */
static void take_kubelet_labels(struct label *label, struct json_object *labels)
{
	const char *name = document_text(labels, "io.kubernetes.container.name");

	label_set(label, is_text(name, "POD") ? SANDBOX_NAME : name,
		  document_text(labels, "io.kubernetes.pod.name"),
		  document_text(labels, "io.kubernetes.pod.namespace"));
}

/* Reads the annotations of an OCI bundle's config.json. */
static bool read_bundle(struct label *label, const char *path)
{
	struct json_object *config = document_read(path);
	struct json_object *notes = document_member(config, "annotations");
	bool found = config != NULL;

	label_set(label, document_text(notes, "nerdctl/name"), NULL, NULL);
	take_kubelet_labels(label, notes);
	label_set(label, document_text(notes, "io.kubernetes.cri.container-name"),
		  document_text(notes, "io.kubernetes.cri.sandbox-name"),
		  document_text(notes, "io.kubernetes.cri.sandbox-namespace"));
	if (is_text(document_text(notes, "io.kubernetes.cri.container-type"), "sandbox") ||
	    is_text(document_text(notes, "io.kubernetes.cri-o.ContainerType"), "sandbox"))
		label_set(label, SANDBOX_NAME, NULL, NULL);
	json_object_put(config);
	return found;
}

static bool read_docker(struct search *search, const char *base, const char *data_root)
{
	struct json_object *config = document_read(
		file_path("%s%s/containers/%s/config.v2.json", base, data_root, search->id).text);
	const char *name = document_text(config, "Name");
	bool found = config != NULL;

	label_set(search->label, name && name[0] == '/' ? name + 1 : name, NULL, NULL);
	take_kubelet_labels(search->label,
			    document_member(document_member(config, "Config"), "Labels"));
	json_object_put(config);
	return found;
}

static bool read_moved_docker(struct search *search, const char *base, const char *settings_path)
{
	struct json_object *settings = document_read(file_path("%s%s", base, settings_path).text);
	const char *data_root = document_text(settings, "data-root");
	bool found = data_root && read_docker(search, search->root, data_root);

	json_object_put(settings);
	return found;
}

static bool find_docker(struct search *search)
{
	const char *home = search->home.text;

	if (*home && (read_moved_docker(search, home, "/.config/docker/daemon.json") ||
		      read_docker(search, home, "/.local/share/docker")))
		return true;
	return read_moved_docker(search, search->root, "/etc/docker/daemon.json") ||
	       read_docker(search, search->root, "/var/lib/docker") ||
	       read_docker(search, search->root, "/var/snap/docker/common/var-lib-docker");
}

static bool read_storage(struct search *search, const char *base, const char *store)
{
	static const char *const drivers[] = {"overlay", "vfs", "btrfs", "zfs"};
	/* Containers run with --rm are in the second. */
	static const char *const files[] = {"containers.json", "volatile-containers.json"};

	for (size_t i = 0; i < ARRAY_SIZE(drivers); i++)
		for (size_t j = 0; j < ARRAY_SIZE(files); j++)
			if (index_find(&search->lookup->indexes, INDEX_STORAGE,
				       file_path("%s%s/%s-containers/%s", base, store, drivers[i],
						 files[j])
					       .text,
				       search->id, search->label))
				return true;
	return false;
}

static bool find_podman(struct search *search)
{
	const char *home = search->home.text;

	return (*home && read_storage(search, home, "/.local/share/containers/storage")) ||
	       read_storage(search, search->root, "/var/lib/containers/storage") ||
	       read_storage(search, search->root, "/run/containers/storage");
}

static bool read_containerd(struct search *search, const char *state)
{
	struct file_path tasks =
		file_path("%s%s/io.containerd.runtime.v2.task", search->root, state);
	DIR *namespaces = opendir(tasks.text);
	struct dirent *entry;
	bool found = false;

	if (!namespaces)
		return false;
	while (!found && (entry = readdir(namespaces)))
		found = entry->d_name[0] != '.' &&
			read_bundle(search->label, file_path("%s/%s/%s/config.json", tasks.text,
							     entry->d_name, search->id)
							   .text);
	closedir(namespaces);
	return found;
}

static bool find_containerd(struct search *search)
{
	return read_containerd(search, "/run/containerd") ||
	       read_containerd(search, "/run/k3s/containerd");
}

static bool find_crio(struct search *search)
{
	return read_bundle(
		search->label,
		file_path("%s/run/containers/storage/overlay-containers/%s/userdata/config.json",
			  search->root, search->id)
			.text);
}

/* Docker runs on containerd, and CRI-O shares Podman's storage, so the order matters. */
static const struct {
	const char *runtime;
	bool (*find)(struct search *search);
} engines[] = {
	{"docker", find_docker},
	{"containerd", find_containerd},
	{"cri-o", find_crio},
	{"podman", find_podman},
};

void lookup_container(struct lookup *lookup, const char *id, unsigned int user, struct label *label)
{
	struct search search = {lookup, lookup->root, id, home_of(lookup->root, user), label};

	for (size_t i = 0; i < ARRAY_SIZE(engines); i++)
		if ((!label->runtime || is_text(label->runtime, engines[i].runtime)) &&
		    engines[i].find(&search))
			label->runtime = engines[i].runtime;
	if (!label->container[0])
		index_find(&lookup->indexes, INDEX_CONTAINER_LOGS,
			   file_path("%s/var/log/containers", lookup->root).text, id, label);
}

void lookup_pod(struct lookup *lookup, const char *uid, struct label *label)
{
	index_find(&lookup->indexes, INDEX_POD_LOGS,
		   file_path("%s/var/log/pods", lookup->root).text, uid, label);
}

void lookup_free(struct lookup *lookup)
{
	indexes_free(&lookup->indexes);
}
