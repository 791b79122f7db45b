package compose

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/internal/candidate/worktree"
	"github.com/shakedown/shakedown/internal/model/manifest"
)

// maxMounted is what fits in a ConfigMap, with room for its names.
const maxMounted = 900 << 10

// placeholder matches the files that only keep an empty directory in git.
var placeholder = regexp.MustCompile(`(^|/)\.(gitkeep|gitignore|keep|empty|placeholder)$`)

func (s *service) mounts() {
	for i, v := range s.Volumes {
		at, key := corev1.VolumeMount{MountPath: v.Target, ReadOnly: v.ReadOnly}, fmt.Sprintf("volumes[%d]", i)
		switch {
		case v.Type == types.VolumeTypeTmpfs:
			s.tmpfs(v.Target)
		case v.Type == types.VolumeTypeBind:
			s.bind(key, v.Source, at)
		case v.Type != types.VolumeTypeVolume:
			s.refuse(key, "a mount of type %s cannot be carried over; use a volume", v.Type)
		// An anonymous volume mostly shields the image's own files from a bind mount, and an empty one would hide them.
		case v.Source != "":
			at.SubPath = cmp.Or(v.Volume, &types.ServiceVolumeVolume{}).Subpath
			s.claim(v.Source, at)
		}
	}
	for _, written := range s.Tmpfs {
		target, _, _ := strings.Cut(written, ":")
		s.tmpfs(target)
	}
	if s.ShmSize > 0 {
		s.tmpfs("/dev/shm")
	}
	for _, ref := range s.Configs {
		s.fileObject("configs", "/", types.FileReferenceConfig(ref), types.FileObjectConfig(s.in.Configs[ref.Source]))
	}
	for _, ref := range s.Secrets {
		s.fileObject("secrets", "/run/secrets", types.FileReferenceConfig(ref), types.FileObjectConfig(s.in.Secrets[ref.Source]))
	}
}

func (s *service) mount(source corev1.VolumeSource, at corev1.VolumeMount) {
	// The kubelet cannot mount one claim as two volumes.
	i := slices.IndexFunc(s.pod.Volumes, func(v corev1.Volume) bool { return source.EmptyDir == nil && reflect.DeepEqual(v.VolumeSource, source) })
	if i < 0 {
		i = len(s.pod.Volumes)
		s.pod.Volumes = append(s.pod.Volumes, corev1.Volume{Name: fmt.Sprint("mount-", i), VolumeSource: source})
	}
	at.Name = s.pod.Volumes[i].Name
	s.main.VolumeMounts = append(s.main.VolumeMounts, at)
}

func (s *service) tmpfs(target string) {
	s.mount(corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}, corev1.VolumeMount{MountPath: target})
}

func (s *service) claim(volume string, at corev1.VolumeMount) {
	name := objectName(volume)
	s.in.add(&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		// Neither provider holds a volume to its size.
		Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}}, manifest.Traits{})
	s.mount(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}, at)
}

// bind gives a container a copy of files from the commit, or an empty volume where Docker would make the directory.
func (s *service) bind(key, source string, at corev1.VolumeMount) {
	name := s.in.files.Name(source)
	entries, err := s.in.files.Files(name)
	switch {
	case source == "/etc/localtime" || source == "/etc/timezone":
	// That is for editing the code while it runs. The image has been built from the same files.
	case s.Build != nil && filepath.Clean(s.Build.Context) == filepath.Clean(source):
	case errors.Is(err, worktree.ErrMissing):
		s.claim("host-"+name, at)
	case err != nil:
		s.refuse(key, "%s is on the host, and not in the commit; remove it in a further Compose file, or list the workload under deploy.exclude", path.Base(source))
	case !slices.ContainsFunc(entries, func(e worktree.Entry) bool { return !placeholder.MatchString(e.Name) }):
		s.claim("host-"+name, at)
	default:
		// What is too large to copy, and lies in the build's context, is source code too.
		if err := s.copyIn(name, entries, at); err != nil && (s.Build == nil || !strings.HasPrefix(source, filepath.Clean(s.Build.Context)+"/")) {
			s.refuse(key, "%v", err)
		}
	}
}

func (s *service) copyIn(name string, entries []worktree.Entry, at corev1.VolumeMount) error {
	files := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: objectName("files", name)}, BinaryData: map[string][]byte{}}
	volume, size := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: files.Name}}, 0
	for i, entry := range entries {
		content, err := s.in.files.Read(entry.Name, maxMounted)
		if size += len(content); err != nil || size > maxMounted {
			return fmt.Errorf("%s is not %d KiB or less of plain files; copy it into an image instead", name, maxMounted>>10)
		}
		item := corev1.KeyToPath{Key: fmt.Sprint("file-", i), Path: strings.TrimPrefix(entry.Name, name+"/")}
		if entry.Name == name {
			item.Path, at.SubPath = item.Key, item.Key
		}
		if entry.Mode&0o100 != 0 {
			item.Mode = new(int32(0o755))
		}
		files.BinaryData[item.Key], volume.Items = content, append(volume.Items, item)
	}
	s.in.add(files, manifest.Traits{})
	s.mount(corev1.VolumeSource{ConfigMap: volume}, at)
	return nil
}

// fileObject mounts one of the project's configs or secrets. Both become Secrets.
func (s *service) fileObject(section, dir string, ref types.FileReferenceConfig, from types.FileObjectConfig) {
	content, err := []byte(cmp.Or(from.Content, s.in.Environment[from.Environment])), error(nil)
	if from.File != "" {
		content, err = s.in.files.Read(s.in.files.Name(from.File), maxMounted)
	}
	// One that the commit does not hold is left for the project file's secrets to make.
	name := objectName(ref.Source)
	if err == nil && len(content) > 0 {
		s.in.add(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string][]byte{"value": content}}, manifest.Traits{})
	} else if err != nil && !errors.Is(err, worktree.ErrMissing) {
		s.refuse(section, "%v", err)
	}
	target := cmp.Or(ref.Target, ref.Source)
	if !path.IsAbs(target) {
		target = path.Join(dir, target)
	}
	item := corev1.KeyToPath{Key: "value", Path: "value"}
	if ref.Mode != nil && *ref.Mode&0o100 != 0 {
		item.Mode = new(int32(0o755))
	}
	s.mount(corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name, Items: []corev1.KeyToPath{item}}}, corev1.VolumeMount{MountPath: target, SubPath: item.Path})
}
